"""From sensor recordings to a verified machine-fault detector on a microcontroller.

import modelzoo
run = modelzoo.run("config.yaml", overrides={"training.training_epochs": 20})
print(run.results["metrics"]["deployed"]["roc_auc"], run.report)
"""

from modelzoo.api import Run, init, load_run, run
from modelzoo.errors import UserError

__all__ = ["Run", "UserError", "init", "load_run", "run"]
