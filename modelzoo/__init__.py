"""From sensor recordings to a verified machine-fault detector on a microcontroller.

import modelzoo
run = modelzoo.run("config.yaml", overrides={"training.training_epochs": 20})
print(run.results["metrics"]["deployed"]["roc_auc"], run.report)
"""

from modelzoo.api import (
    Prediction,
    Reading,
    Run,
    bench,
    build,
    capture,
    compile_model,
    flash,
    init,
    load_run,
    monitor,
    predict,
    run,
    verify,
    verify_board,
)
from modelzoo.errors import UserError

__all__ = [
    "Prediction",
    "Reading",
    "Run",
    "UserError",
    "bench",
    "build",
    "capture",
    "compile_model",
    "flash",
    "init",
    "load_run",
    "monitor",
    "predict",
    "run",
    "verify",
    "verify_board",
]
