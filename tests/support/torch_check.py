"""Resume searches that hold real PyTorch tensors, and run the manual's recipes for it.

It needs `torch`, `lightning` and `skorch`, which `make test` does not install: `python
tests/support/torch_check.py`.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = """
import sys, warnings, torch, skorch, foldwise as fw
warnings.simplefilter("error", fw.FoldwiseWarning)
warnings.filterwarnings("ignore", "Search .* is not resumed")
torch.manual_seed(0)
X = torch.randn(40, 3)
X[0, 0] = float(sys.argv[1])
y = X.sum(dim=1, keepdim=True)
OTHERS = X.bfloat16(), X.to_sparse(), X.T, torch.nn.Linear(3, 1), torch.tensor(2)

def objective(params):
    return float(((params["w"] * X.sum(dim=1, keepdim=True) - y) ** 2).mean()) + len(OTHERS)

class Module(torch.nn.Module):
    def __init__(self, width=2):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.Sequential(torch.nn.Linear(3, width), torch.nn.Linear(width, 1))
    def forward(self, X):
        return self.layers(X)

first = fw.minimize(objective, {"w": fw.Real(0, 2)}, n_iter=5, store="s.db", name="function")
net = skorch.NeuralNetRegressor(Module, max_epochs=2, verbose=0, train_split=None)
space = {"module__width": [2, 3], "optimizer__weight_decay": [0, 0.1]}
search = fw.SearchCV(net, space, cv=2, scoring="r2", store="s.db", name="net").fit(X, y)
print(first.id, search.results_.id)
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        ids = [
            subprocess.check_output([sys.executable, "-c", SCRIPT, value], cwd=folder, text=True)
            for value in ("1", "1", "5", "5", "1")
        ]
    assert [line.strip() for line in ids] == ["1 2", "1 2", "3 4", "3 4", "1 2"], ids
    print("Unchanged tensors resume, and changed ones do not.")

    page = (Path(__file__).parents[2] / "docs" / "training.md").read_text(encoding="utf-8")
    recipes = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, "-c", recipe], cwd=folder, check=True)
    print(f"{len(recipes)} recipes have run.")
