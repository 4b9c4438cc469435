from configparser import ConfigParser
from pathlib import Path

from hypothesis import HealthCheck, settings

config = ConfigParser()
config.read(Path(__file__).parents[1] / "settings.ini")
for name in ("quick", "thorough"):
    budget = config[f"hypothesis.{name}"]
    settings.register_profile(
        name,
        max_examples=budget.getint("max_examples"),
        derandomize=budget.getboolean("derandomize"),
        deadline=None,  # the first example compiles the solver
        suppress_health_check=[HealthCheck.too_slow],
    )
settings.load_profile("quick")
