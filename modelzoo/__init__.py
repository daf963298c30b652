"""From sensor recordings to a verified machine-fault detector on a microcontroller.

import modelzoo
run = modelzoo.run("config.yaml", overrides={"training.training_epochs": 20})
print(run.results["metrics"]["deployed"]["roc_auc"], run.report)
"""

from modelzoo.api import Prediction, Run, bench, compile_model, init, load_run, predict, run, verify
from modelzoo.errors import UserError

__all__ = ["Prediction", "Run", "UserError", "bench", "compile_model", "init", "load_run", "predict", "run", "verify"]
