"""Repeat the theory's checks on fresh seeds: as they are, and with the package broken on purpose."""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple
from unittest import mock

import pandas as pd
from tqdm import tqdm

from benchmarks.simulation import SETTINGS, store
from transqr.bounded import tail_bounds
from transqr.theory import curvature, rates, remainder, remarks, run_checks
from transqr.transfer import algorithms


class Mutation(NamedTuple):
    """`breaks` takes the function `name` of `module`, and returns a broken one."""

    check: Callable
    description: str
    module: ModuleType
    name: str
    breaks: Callable


def pooling_alone(_):
    return algorithms.pooled


def target_alone(_):
    return lambda sample, sources, settings: algorithms.target_only(sample, settings)


def without_s(rate):
    return lambda sizes: rate(sizes._replace(sparsity=1))


def without_p(rate):
    return lambda sizes: rate(sizes._replace(n_columns=3))


def without_h(tolerance):
    return lambda n_rows, n_columns, bandwidth: tolerance(n_rows, n_columns, 1.0)


def times(factor):
    return lambda function: lambda *args: factor * function(*args)


ALGORITHM_1 = algorithms, "oracle_trans_sqr"
ALGORITHM_4 = algorithms, "oracle_trans_sqr_l0"
L1_RATES = rates, "l1_transfer_rates"
L0_RATES = rates, "l0_transfer_rates"
CORRECTION = algorithms, "keep_largest"
TOLERANCE = curvature, "tolerance_rate"
REMAINDER = tail_bounds, "remainder_bound"
GAUSSIAN_REMAINDER = tail_bounds, "gaussian_remainder_bound"
MUTATIONS = [
    Mutation(curvature.check_proposition_3_1, "tolerance without h", *TOLERANCE, without_h),
    Mutation(curvature.check_proposition_3_2, "tolerance without h", *TOLERANCE, without_h),
    Mutation(rates.check_theorem_3_1, "debiasing deleted", *ALGORITHM_1, pooling_alone),
    Mutation(rates.check_theorem_3_1, "sources ignored", *ALGORITHM_1, target_alone),
    Mutation(rates.check_theorem_3_1, "rate without s", *L1_RATES, without_s),
    Mutation(rates.check_theorem_3_1, "rate without ln p", *L1_RATES, without_p),
    Mutation(rates.check_theorem_3_2, "sources ignored", *ALGORITHM_4, target_alone),
    Mutation(rates.check_theorem_3_2, "corrections deleted", *CORRECTION, times(0)),
    Mutation(rates.check_theorem_3_2, "rate without s", *L0_RATES, without_s),
    Mutation(rates.check_theorem_3_2, "rate without ln p", *L0_RATES, without_p),
    Mutation(remarks.check_remark_3_1, "sources ignored", *ALGORITHM_1, target_alone),
    Mutation(remarks.check_remark_3_3, "corrections deleted", *CORRECTION, times(0)),
    Mutation(remainder.check_theorem_2_1, "bound / 20", *REMAINDER, times(1 / 20)),
    Mutation(remainder.check_theorem_2_3, "bound / 20", *GAUSSIAN_REMAINDER, times(1 / 20)),
]


def seeds(kind):
    first = SETTINGS.getint("theory", "first_seed")
    return range(first, first + SETTINGS.getint("theory", kind))


def repeat_checks():
    """For each result, the number of seeds with the expected verdicts, and its median slacks."""
    runs = pd.concat(run_checks(seed) for seed in tqdm(seeds("checks"), "checks"))
    return runs.groupby(["result", "scope", "controls"], sort=False, as_index=False).agg(
        seeds=("passed", "size"),
        passed=("passed", "sum"),
        control_rejected=("control_rejected", "sum"),
        slack=("slack", "median"),
        largest_slack=("largest_slack", "median"),
    )


def try_mutation(mutation):
    """The number of seeds on which the check notices the fault."""
    broken = mutation.breaks(getattr(mutation.module, mutation.name))
    with mock.patch.object(mutation.module, mutation.name, broken):
        summaries = [mutation.check(seed).summary() for seed in seeds("mutations")]
    return {
        "result": summaries[0]["result"],
        "mutation": mutation.description,
        "seeds": len(summaries),
        "failed": sum(not summary["passed"] for summary in summaries),
    }


if __name__ == "__main__":
    store(repeat_checks(), "theory")
    store(pd.DataFrame(map(try_mutation, tqdm(MUTATIONS, "mutations"))), "theory_mutations")
