"""The API."""

import csv
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from io import BytesIO, StringIO
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, HTTPException, Query, Response, UploadFile
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer
from pydantic import Field

from modelzoo.server import analysis
from modelzoo.server.analytics import Tally, period_scope
from modelzoo.server.history import SUMMARY
from modelzoo.server.schemas import (
    Context,
    Day,
    FaultCount,
    Filters,
    Listing,
    ModelFacts,
    Page,
    Period,
    Prediction,
    Scope,
    Signal,
    Totals,
)
from modelzoo.server.service import Number, Served, found
from modelzoo.spreadsheets import as_text

# The guard checks the token. This only tells the OpenAPI docs of it.
router = APIRouter(prefix="/api/v1", dependencies=[Depends(HTTPBearer(auto_error=False))])
MULTIPART = Form(media_type="multipart/form-data")


class Upload(Context):
    file: UploadFile = Field(description=f"{', '.join(analysis.SUFFIXES)}; at most {analysis.LIMITS}.")
    model: str = Field("", description="An id from /models. By default, the active one.")


def _download(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}


@router.get("/health", tags=["Health"])
async def health() -> dict[str, str]:
    """Needs no token."""
    return {"status": "ok", "version": version("mcu-modelzoo")}


@router.get("/health/model", tags=["Health"])
def model_health(service: Served) -> dict[str, Any]:
    """503 where no model can be used."""
    (model := service.model(None)).load()
    return {"status": "ok", "active": model.id, "models": len(service.registry.models)}


@router.post("/audio/upload", tags=["Recordings"])
async def check_recording(service: Served, form: Annotated[Upload, MULTIPART]) -> Signal:
    """Checks a recording of sound or vibration, and describes it. Nothing is stored."""
    return await service.compute(lambda: analysis.probe(form.file, service.model(form.model))[0])


@router.post("/audio/analyze", tags=["Recordings"])
async def analyze_recording(service: Served, form: Annotated[Upload, MULTIPART]) -> Prediction:
    """Decides a recording with the run's C, and explains why. The answer is on disk before it is sent."""
    return await service.compute(lambda: analysis.analyze(form.file, service.model(form.model), form, service.history))


@router.get("/predictions", tags=["Predictions"])
def list_predictions(service: Served, listing: Annotated[Listing, Query()]) -> Page:
    return service.history.page(listing)


@router.get("/predictions.csv", tags=["Predictions"], response_class=StreamingResponse)
def export_predictions(service: Served, filters: Annotated[Filters, Query()]) -> StreamingResponse:
    def pieces() -> Iterator[str]:
        yield "\ufeff" + ",".join(column.name for column in SUMMARY) + "\r\n"  # the mark tells Excel that it is UTF-8
        for rows in service.history.batches(filters):
            # Quoted, so that a semicolon starts no new cell where spreadsheets split at those.
            table = csv.writer(text := StringIO(), quoting=csv.QUOTE_NONNUMERIC)
            table.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
            yield text.getvalue()

    return StreamingResponse(pieces(), media_type="text/csv", headers=_download("predictions.csv"))


@router.get("/predictions/{number}", tags=["Predictions"])
def get_prediction(service: Served, number: Number) -> Prediction:
    return found(service.history.get(number), number)


@router.get("/predictions/{number}/heatmap", tags=["Predictions"], response_class=Response)
def get_heat_map(service: Served, number: Number) -> Response:
    """A WebP picture over the spectrogram. The prediction's `explanation` has its axes."""
    return Response(found(service.history.heat_map(number), number), media_type="image/webp")


@router.delete("/predictions/{number}", tags=["Predictions"], status_code=204)
def delete_prediction(service: Served, number: Number) -> None:
    found(service.history.remove(number), number)


@router.get("/models", tags=["Models"])
def list_models(service: Served) -> list[ModelFacts]:
    return [model.facts(active=not place) for place, model in enumerate(service.registry.scan())]


@router.get("/models/active", tags=["Models"])
def active_model(service: Served) -> ModelFacts:
    return service.model(None).facts(active=True)


@router.get("/models/{name}", tags=["Models"])
def get_model(service: Served, name: str) -> ModelFacts:
    return (model := service.model(name)).facts(active=model is service.model(None))


@router.get("/models/{name}/firmware/{target}", tags=["Models"], response_class=Response)
def download_firmware(service: Served, name: str, target: str) -> Response:
    """The target's project, as a zip file."""
    run = service.model(name).run
    if target not in run.results["targets"] or not (folder := run.folder / "firmware" / target).is_dir():
        raise HTTPException(404, f"This run has no firmware for {target!r}.")
    with zipfile.ZipFile(content := BytesIO(), "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts):
                archive.write(path, path.relative_to(folder.parent))
    plain = "".join(each if each.isascii() and each.isalnum() else "-" for each in target)
    return Response(content.getvalue(), media_type="application/zip", headers=_download(f"{plain}-{name}.zip"))


@router.get("/analytics/summary", tags=["Analytics"])
def summary(service: Served, scope: Annotated[Scope, Query()]) -> Totals:
    return Tally(service.database, scope).totals()


@router.get("/analytics/fault-distribution", tags=["Analytics"])
def fault_distribution(service: Served, scope: Annotated[Scope, Query()]) -> list[FaultCount]:
    return Tally(service.database, scope).faults()


@router.get("/analytics/anomaly-trend", tags=["Analytics"])
def anomaly_trend(service: Served, period: Annotated[Period, Query()]) -> list[Day]:
    """Each day's verdicts. Days are in UTC."""
    scope = period_scope(period)
    return Tally(service.database, scope).trend(scope)
