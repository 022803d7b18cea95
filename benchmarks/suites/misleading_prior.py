"""What a prior costs when it is upside down, on the small development tasks that have one."""

from benchmarks import output, runs
from benchmarks.measures import FITS
from benchmarks.suites import small
from benchmarks.tasks.small import DEVELOPMENT, WITH_PRIORS
from benchmarks.tuners import without
from benchmarks.tuners.ours import foldwise

#: The default budget, as a share of the fits of 100 trials.
BUDGET = 0.5
METHODS = {"no prior": foldwise(without.PRIOR), "misled": foldwise(without.TRUE_PRIOR)}


def main(seeds=2):
    keys = [(name, seed) for name in WITH_PRIORS if name in DEVELOPMENT for seed in range(seeds)]
    all_runs = runs.read_all(small.STORED)
    for label, method in METHODS.items():
        all_runs[label] = {key: small.make_run(method, BUDGET, *key) for key in keys}
    regrets, shares = small.compared(all_runs, FITS), (0.2, 0.4, 0.6, 0.9)
    leads = (regrets.lead(*METHODS, keys, share * BUDGET) for share in shares)
    output.print_table(
        "The regret that a misleading prior adds, by the share of the default budget",
        [f"{share:.0%}" for share in shares],
        [[output.signed_interval(lead, 3) for lead in leads]],
    )
