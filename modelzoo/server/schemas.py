"""What the API takes and gives. These are its OpenAPI schemas too."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from modelzoo.decisions import Verdict

MOST_PER_PAGE, MOST_DAYS = 200, 366
Severity = Literal["NONE", "LOW", "MEDIUM", "HIGH"]
Trimmed = Annotated[str, AfterValidator(lambda text: text.replace("\0", "").replace("\r\n", "\n").strip())]
Unset = BeforeValidator(lambda value: value or None)  # a form sends an empty choice as an empty text


class Context(BaseModel):
    device: Trimmed = Field(default="", max_length=80, description="The machine or unit that was recorded.")
    environment: Trimmed = Field(default="", max_length=80, description="Where, or under which conditions.")
    notes: Trimmed = Field(default="", max_length=1000)


class Trace(BaseModel):
    channel: str
    lows: list[float] = Field(description="The lowest sample of each equal stretch of the recording.")
    highs: list[float]


class Signal(BaseModel):
    file: str
    bytes: int
    rows: int = Field(description="At the model's sampling rate.")
    seconds: float | None = Field(description="Null where the model has no sampling rate.")
    file_rate: float | None = Field(description="In Hz, where the file says.")
    model_rate: float | None
    windows: int
    waveform: list[Trace]


class WindowColumns(BaseModel):
    """What the board would report: one entry for each window."""

    verdict: list[Verdict]
    label: list[str]
    confidence: list[float | None]
    score: list[float | None]
    severity: list[Severity | None]
    alarm: list[bool]


class Attribution(BaseModel):
    """Without a sampling rate, frequencies are in cycles per row and times in rows."""

    method: str
    channel: str
    frequency_range: tuple[float, float] | None
    time_range: tuple[float, float] | None
    share: float = Field(description="Of the evidence, within that frequency range.")
    frequency_title: str
    frequency_ticks: list[tuple[float, str]] = Field(description="With their heights in the heat map, from 0 to 1.")
    frequency_heights: tuple[float, float] | None
    time_title: str
    extent: tuple[float, float] = Field(description="The times at the heat map's edges.")


class Summary(Context):
    id: int
    created: datetime
    file: str
    model: str = Field(description="The hash of the run, which its firmware has too.")
    model_title: str
    verdict: Verdict
    label: str = Field(description="The likeliest class. It is the fault where the verdict is ANOMALY.")
    confidence: float | None = Field(description="The probability of that class.")
    score: float | None = Field(description="The anomaly detector's.")
    threshold: float | None
    severity: Severity | None


class Details(BaseModel):
    simulated: bool = Field(description="Whether the model was trained on simulated data.")
    least_confidence: float | None = Field(description="From which a diagnosis names a fault.")
    agreeing: int = Field(description="Windows with the recording's decision.")
    sensor_fault: str | None = Field(description="The commonest, with its channel.")
    signal: Signal
    windows: WindowColumns
    explanation: Attribution


class Prediction(Details, Summary):
    pass


class Scope(BaseModel):
    model: Annotated[str | None, Unset] = None
    device: Annotated[str | None, Unset] = None
    since: Annotated[date | None, Unset] = Field(default=None, description="The first day, in UTC.")
    until: Annotated[date | None, Unset] = Field(default=None, description="The last day.")


class Filters(Scope):
    search: Trimmed = Field(
        default="", max_length=200, description="Words in the file name, class or context, in any case."
    )
    verdict: Annotated[Verdict | None, Unset] = None
    severity: Annotated[Severity | None, Unset] = None
    label: Annotated[str | None, Unset] = None


class Listing(Filters):
    page: int = Field(default=1, ge=1, le=10**9)
    page_size: int = Field(default=25, ge=1, le=MOST_PER_PAGE)


class Period(Scope):
    days: int = Field(default=30, ge=1, le=MOST_DAYS, description="Up to `until`, or today.")


class Page(BaseModel):
    items: list[Summary] = Field(description="The newest first.")
    total: int
    page: int
    pages: int


class Totals(BaseModel):
    total: int
    faulty: int = Field(description="ANOMALY and UNKNOWN_ANOMALY.")
    verdicts: dict[Verdict, int]
    severities: dict[Severity, int]


class FaultCount(BaseModel):
    label: str | None = Field(description="Null for unknown anomalies.")
    count: int


class Day(BaseModel):
    day: date
    total: int
    verdicts: dict[Verdict, int]


class ModelFacts(BaseModel):
    """The last fields are those of the run's results.json."""

    id: str
    title: str
    task: str
    dataset: str
    folder: str
    active: bool = Field(description="Whether it is used where a request names no model.")
    simulated: bool
    hears: bool = Field(description="Whether it can listen to a microphone.")
    classes: list[str]
    channels: list[str]
    run_hash: str
    metrics: dict[str, Any] | None
    threshold: dict[str, Any] | None
    threshold_table: list[dict[str, float]] | None = None
    diagnosis: dict[str, Any] | None = None
    targets: dict[str, Any]
