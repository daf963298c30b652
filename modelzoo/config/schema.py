"""The sections and keys that we implement. docs/configuration.md explains each."""

from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from codegen.watch import COMMISSIONING_WINDOWS, MOST_VOTING_WINDOWS
from feature_extraction.spec import UNKNOWN_RATE, FeatureSpec, Step
from modelzoo.catalogue import known_name, model_definitions
from modelzoo.config.names import FEATURES
from modelzoo.data.patterns import compile_pattern
from modelzoo.errors import UserError
from targets.board import find_board, is_board_file
from targets.cores import TargetError, ToolchainName

ANOMALY_TASK = "generic_timeseries_anomalydetection"
CLASSIFICATION_TASKS = (
    "generic_timeseries_classification",
    "motor_fault",
    "arc_fault",
    "blower_imbalance",
    "ecg_classification",
    "pir_detection",
)
DIAGNOSIS_TASK = "diagnosis"
CUSTOM_MODEL = "Custom"


def _lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _scheduler(value: Any) -> Any:
    """TI's configs give torch's names."""
    return {"cosineannealinglr": "cosine", "reducelronplateau": "plateau"}.get(str(value).lower(), _lower_case(value))


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _relative_name(name: str) -> str:
    path = PureWindowsPath(name)  # splits at either kind of slash
    if not path.parts or path.anchor or ".." in path.parts:
        raise ValueError("must be a plain name, because it becomes a folder inside the project")
    return name


def _pattern(text: str) -> str:
    compile_pattern(text)
    return text


FolderName = Annotated[str, AfterValidator(_relative_name)]
Patterns = Annotated[tuple[Annotated[str, AfterValidator(_pattern)], ...], BeforeValidator(_as_list)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Multiple = Annotated[float, Field(ge=1, le=1e6)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, validate_default=True
    )


class Common(Section):
    task_type: str
    target_device: Annotated[tuple[str, ...], BeforeValidator(_as_list), Field(min_length=1)]
    target_module: Literal["timeseries"] = "timeseries"
    run_name: FolderName = "{date-time}/{model_name}"
    projects_path: Path = Path("data/projects")

    @field_validator("task_type")
    @classmethod
    def _known_task(cls, task: str) -> str:
        if task.lower() not in (ANOMALY_TASK, DIAGNOSIS_TASK, *CLASSIFICATION_TASKS):
            raise ValueError(
                f"{task} is not supported. The tasks are {ANOMALY_TASK}, {CLASSIFICATION_TASKS[0]} and {DIAGNOSIS_TASK}"
            )
        return task.lower()

    @field_validator("target_device")
    @classmethod
    def _known_boards(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        try:
            found = {name if is_board_file(name) else find_board(name).name: find_board(name) for name in names}
        except TargetError as error:
            raise ValueError(str(error)) from error
        if len({board.name for board in found.values()}) < len(found):
            raise ValueError("two of the boards have one name. Rename your board's file")
        return tuple(found)


class Dataset(Section):
    enable: bool = True
    input_data_path: str = Field(min_length=1)
    dataset_name: FolderName | None = None
    sha256: Annotated[str, BeforeValidator(_lower_case), Field(pattern=r"^[0-9a-f]{64}$")] | None = None
    path_pattern: Patterns = ()
    label_column: str | None = None
    group_column: str | None = None
    labels: dict[str, Annotated[str, Field(min_length=1)]] = {}
    sampling_rates: dict[Annotated[str, AfterValidator(_pattern)], PositiveFloat] = {}
    extra_sets: dict[str, Patterns] = {}
    decimal: Literal[".", ","] | None = None
    split_type: Annotated[Literal["amongst_files", "within_files", "sections"], BeforeValidator(_lower_case)] = (
        "amongst_files"
    )
    split_factor: tuple[Fraction, ...] = Field(default=(0.6, 0.3, 0.1), min_length=1, max_length=3)
    split_order: Literal["random", "name"] = "random"
    split_seed: Seed = 42
    test_groups: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    fold: tuple[PositiveInt, PositiveInt] | None = None  # which, and of how many
    validation_anomalies: float = Field(default=0, ge=0, lt=1)

    @field_validator("split_factor", mode="before")
    @classmethod
    def _one_fraction(cls, value: Any) -> Any:
        return [value] if isinstance(value, float) else value

    @field_validator("split_factor")
    @classmethod
    def _all_fractions(cls, given: tuple[float, ...]) -> tuple[float, ...]:
        if sum(given) > 1 + 1e-9:
            raise ValueError("the shares add up to more than 1")
        return (*given, *(max(0, 1 - sum(given)) / (3 - len(given)) for _ in range(3 - len(given))))

    @model_validator(mode="after")
    def _check_patterns(self) -> Self:
        for pattern in self.path_pattern:
            if "{label}" not in pattern and not self.label_column:
                raise ValueError(f"path_pattern {pattern!r} needs a {{label}}")
            if "{group}" in pattern and self.split_type == "within_files":
                raise ValueError("within_files would put every {group} on both sides. Use amongst_files")
        if self.fold and (self.test_groups or self.fold[0] > self.fold[1] or self.fold[1] < 2):
            raise ValueError("fold is [k, n], for the k-th of at least 2 folds, and cannot go with test_groups")
        if self.split_type == "within_files" and (self.fold or self.test_groups or self.group_column):
            raise ValueError("within_files holds no recording out, so it takes no fold, test_groups or group_column")
        return self


class Training(Section):
    enable: bool = True
    model_name: str
    model_parameters: dict[str, PositiveInt] = {}
    model_file: Path | None = None
    batch_size: int = Field(64, ge=2)
    training_epochs: PositiveInt = 10
    learning_rate: PositiveFloat = 0.002
    optimizer: Annotated[Literal["sgd", "adam", "adamw"], BeforeValidator(_lower_case)] = "sgd"
    weight_decay: NonNegativeFloat = 1e-4
    warmup_epochs: NonNegativeInt = 1
    early_stopping_patience: PositiveInt | None = None
    lr_scheduler: Annotated[Literal["cosine", "plateau"], BeforeValidator(_scheduler)] = "cosine"
    time_budget_seconds: PositiveFloat | None = None
    class_balance: bool = True
    label_smoothing: float = Field(0.05, ge=0, lt=1)
    feature_noise: NonNegativeFloat = 0
    time_mask: Fraction = 0
    frequency_mask: Fraction = 0
    gain_db: float = Field(0, ge=0, le=60)
    time_shift: bool = False
    mixstyle_probability: Fraction = 0
    num_gpus: NonNegativeInt = 1
    quantization: Literal[0, 1, 2] = 1
    quantization_method: Annotated[Literal["qat", "ptq"], BeforeValidator(_lower_case)] = "qat"
    seed: Seed = 42

    @field_validator("model_name")
    @classmethod
    def _known_model(cls, name: str) -> str:
        try:
            return known_name(name, model_definitions(), "model")
        except UserError as error:
            raise ValueError(str(error)) from error

    @model_validator(mode="after")
    def _known_parameters(self) -> Self:
        if (self.model_name == CUSTOM_MODEL) != bool(self.model_file):
            raise ValueError(f"model_name: {CUSTOM_MODEL} and model_file need each other")
        known = model_definitions()[self.model_name].get("parameters", {})
        for name in sorted(self.model_parameters.keys() - known):
            raise ValueError(
                f"{self.model_name} has no {name} among its model_parameters: {', '.join(known) or 'none'}"
            )
        return self


class Testing(Section):
    enable: bool = True
    skip_train: bool = False
    threshold_k: NonNegativeFloat | None = None
    false_alarm_rate: float = Field(default=0.01, ge=0, lt=1)


class Deployment(Section):
    alarm_votes: Annotated[int, Field(ge=1, le=MOST_VOTING_WINDOWS)] | None = None
    alarm_windows: Annotated[int, Field(ge=1, le=MOST_VOTING_WINDOWS)] | None = None
    alarm_release: NonNegativeInt | None = None
    healthy_classes: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    commissioning_windows: Annotated[int, Field(ge=COMMISSIONING_WINDOWS[0], le=COMMISSIONING_WINDOWS[-1])] | None = (
        None
    )
    commissioning_k: float = Field(default=8, gt=0, le=1000)

    @model_validator(mode="after")
    def _check_votes(self) -> Self:
        if (self.alarm_votes or 0) > (self.alarm_windows or MOST_VOTING_WINDOWS):
            raise ValueError("alarm_votes cannot be more than alarm_windows")
        if self.alarm_release is not None and self.alarm_release >= (self.alarm_votes or 0):
            raise ValueError("alarm_release needs an alarm_votes that is higher")
        return self


class Diagnosis(Section):
    detector: dict[str, Any] = {"model_name": "Mahalanobis"}  # the keys of `training` in which it differs
    confidence: Annotated[float, Field(ge=0.0001, le=1)] | None = None
    unknown_rate: float = Field(default=0.05, ge=0, lt=1)
    severity: tuple[Multiple, Multiple] = (2, 5)
    leave_out: bool = True

    @field_validator("detector", mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"model_name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.severity[0] > self.severity[1]:
            raise ValueError("severity lists where medium starts, and then where high does")
        for key in sorted(self.detector.keys() & {"enable", "quantization"}):
            raise ValueError(f"the detector shares training.{key} with the classifier")
        return self


class Compilation(Section):
    enable: bool = True
    toolchain: ToolchainName = "auto"


class Config(Section):
    common: Common
    dataset: Dataset
    features: FeatureSpec = Field(alias="data_processing_feature_extraction")
    training: Training
    testing: Testing = Testing()
    deployment: Deployment = Deployment()
    diagnosis: Diagnosis = Diagnosis()
    compilation: Compilation = Compilation()

    @property
    def classifies(self) -> bool:
        return self.common.task_type != ANOMALY_TASK

    @property
    def diagnoses(self) -> bool:
        return self.common.task_type == DIAGNOSIS_TASK

    @property
    def has_model(self) -> bool:
        """Otherwise only the data is prepared."""
        return self.training.enable or self.testing.enable or self.compilation.enable

    @property
    def trainings(self) -> list[Training]:
        """Of the model and, in a diagnosis, of its detector."""
        if not self.diagnoses:
            return [self.training]
        own = Training(**self.diagnosis.detector)
        keys = {"model_parameters", "model_file", *own.model_fields_set}
        return [self.training, self.training.model_copy(update={key: getattr(own, key) for key in keys})]

    @model_validator(mode="after")
    def _fits_task(self) -> Self:
        try:
            trainings = self.trainings
        except ValidationError as error:
            found = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, ('diagnosis.detector', *found['loc'])))}: {found['msg']}") from None
        roles = ("training.model_name", self.classifies), ("diagnosis.detector", False)
        for training, (key, classifies) in zip(trainings, roles, strict=False):
            fitting = [name for name, each in model_definitions().items() if ("classifier" in each) == classifies]
            if training.model_name not in fitting:
                raise ValueError(f"{key}: {self.common.task_type} needs one of {', '.join(fitting)}")
        if self.diagnosis != Diagnosis() and not self.diagnoses:
            raise ValueError(f"the diagnosis section needs common.task_type: {DIAGNOSIS_TASK}")
        if self.classifies and self.dataset.validation_anomalies:
            raise ValueError("dataset.validation_anomalies is for anomaly detection only")
        if self.classifies and not self.diagnoses and self.testing.threshold_k is not None:
            raise ValueError("testing.threshold_k is for anomaly detection only")
        if self.dataset.sampling_rates and self.features.sampling_rate == UNKNOWN_RATE:
            raise ValueError(f"dataset.sampling_rates needs a {FEATURES}.sampling_rate to bring the files to")
        if self.training.gain_db and not self.features.has(Step.LOG_DB):
            raise ValueError("training.gain_db needs LOG_DB in feat_ext_transform")
        if not self.classifies and {*self.dataset.labels.values()} - {"Normal", "Anomaly"}:
            raise ValueError("dataset.labels: for anomaly detection, each must be 'Normal' or 'Anomaly'")
        return self


SECTIONS: dict[str, type[BaseModel]] = {
    "common": Common,
    "dataset": Dataset,
    FEATURES: FeatureSpec,
    "training": Training,
    "testing": Testing,
    "deployment": Deployment,
    "diagnosis": Diagnosis,
    "compilation": Compilation,
}
