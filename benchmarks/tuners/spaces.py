"""Say one foldwise space in each peer's words."""

import foldwise as fw


def _is_range(parameter):
    return isinstance(parameter, fw.Real | fw.Int)


def _keyed(space):
    """Families may share a name, so a peer knows a dimension by its number too."""
    return [(f"{d.name or 'family'}_{i}", d) for i, d in enumerate(space.dimensions)]


def params_from(space, choose):
    """The params of the candidate for which `choose(key, parameter)` gives each active code."""
    point = []
    for key, dimension in _keyed(space):
        point.append(float(choose(key, dimension.parameter)) if dimension.active(point) else None)
    return space.params(tuple(point))


def suggest(trial, space):
    def choose(key, p):
        if _is_range(p):
            ask = trial.suggest_int if isinstance(p, fw.Int) else trial.suggest_float
            return ask(key, p.low, p.high, log=p.log)
        if p.nominal:
            return trial.suggest_categorical(key, range(p.size))
        return trial.suggest_int(key, 0, p.size - 1)

    return params_from(space, choose)


def for_flaml(space):
    """The domains, and the cheap corner from which FLAML likes to start."""
    from flaml import tune

    def domain(p):
        if isinstance(p, fw.Int):
            return (tune.lograndint if p.log else tune.randint)(p.low, p.high + 1)
        if isinstance(p, fw.Real):
            return (tune.loguniform if p.log else tune.uniform)(p.low, p.high)
        return tune.choice(list(range(p.size)))

    sizes = ("m__n_estimators", "m__max_iter")
    cheap = {key: d.parameter.low for key, d in _keyed(space) if d.name in sizes}
    return {key: domain(d.parameter) for key, d in _keyed(space)}, cheap


def for_smac(space, seed):
    import ConfigSpace as cs

    theirs, keyed = cs.ConfigurationSpace(seed=seed), _keyed(space)
    for key, dimension in keyed:
        if _is_range(p := dimension.parameter):
            kind = cs.Integer if isinstance(p, fw.Int) else cs.Float
            theirs.add(kind(key, (p.low, p.high), log=p.log))
        else:
            theirs.add(cs.Categorical(key, list(range(p.size))))
        for parent, codes in dimension.needs.items():
            theirs.add(cs.InCondition(theirs[key], theirs[keyed[parent][0]], list(map(int, codes))))
    return theirs


def for_ax(space):
    """Listed values are known by their position, as in `suggest`."""
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

    def config(key, p):
        if _is_range(p):
            kind, scaling = "int" if isinstance(p, fw.Int) else "float", "log" if p.log else None
            return RangeParameterConfig(key, (p.low, p.high), kind, scaling=scaling)
        return ChoiceParameterConfig(key, list(range(p.size)), "int", is_ordered=not p.nominal)

    return [config(key, dimension.parameter) for key, dimension in _keyed(space)]


class _Draw:
    def __init__(self, parameter):
        self.parameter = parameter

    def rvs(self, random_state):
        return self.parameter.value(self.parameter.from_unit(random_state.random(1))[0])


def for_sklearn(space):
    """scikit-learn has no conditions; the models here ignore a parameter that does not apply."""
    return [{name: _Draw(p) for name, p in family.items()} for family in space.families]
