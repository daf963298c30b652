"""The pages. They are rendered here, and scripts only upload, delete and listen."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse

from modelzoo.decisions import Verdict
from modelzoo.report import diagnosis, evidence, summary
from modelzoo.report.predictions import span
from modelzoo.server import analysis, charts
from modelzoo.server.analytics import Tally, device_counts, device_names, period_scope
from modelzoo.server.guard import COOKIE
from modelzoo.server.routes import MULTIPART, Upload, check_recording
from modelzoo.server.schemas import Listing, Period, Scope
from modelzoo.server.service import Number, Served, found

RECENT, MOST_SUGGESTIONS, MOST_DEVICES = 8, 300, 12
router = APIRouter(include_in_schema=False)
templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"charts": charts, "summary": summary, "diagnosis": diagnosis, "evidence": evidence}
templates.globals |= {"analysis": analysis, "span": span, "Verdict": Verdict, "version": version("mcu-modelzoo")}


def page(name: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(templates.get_template(f"{name}.html").render(values).encode(errors="replace"), status)


@router.get("/")
def dashboard(service: Served) -> Response:
    tally, month = Tally(service.database, Scope()), period_scope(Period())
    figures = {"totals": tally.totals(), "faults": tally.faults(), "trend": tally.trend(month)}
    recent = service.history.page(Listing(page_size=RECENT)).items
    return page("dashboard", **figures, recent=recent, model=service.registry.find(None))


@router.get("/analyze")
def analyze(service: Served) -> Response:
    return page("analyze", models=service.registry.scan(), devices=device_names(service.database, MOST_SUGGESTIONS))


@router.post("/analyze/preview")
async def preview(service: Served, form: Annotated[Upload, MULTIPART]) -> Response:
    return page("preview", signal=await check_recording(service, form))


@router.get("/history")
def history(service: Served, listing: Annotated[Listing, Query()]) -> Response:
    def link(**changes: Any) -> str:
        return urlencode(listing.model_copy(update=changes).model_dump(mode="json", exclude_defaults=True))

    if (shown := service.history.page(listing)).page > shown.pages:
        return RedirectResponse(f"/history?{link(page=shown.pages)}", 303)
    devices = device_names(service.database, MOST_SUGGESTIONS)
    return page("history", shown=shown, listing=listing, link=link, devices=devices, models=service.registry.models)


@router.get("/predictions/{number}")
def report(service: Served, number: Number, bare: bool = False) -> Response:
    return page("finding" if bare else "report", prediction=found(service.history.get(number), number))


@router.get("/analytics")
def analytics(service: Served, period: Annotated[Period, Query()]) -> Response:
    tally = Tally(service.database, scope := period_scope(period))
    figures = {"totals": tally.totals(), "faults": tally.faults(), "trend": tally.trend(scope)}
    devices = device_counts(service.database, scope)[:MOST_DEVICES]
    return page("analytics", **figures, devices=devices, period=period, models=service.registry.models)


@router.get("/models")
def models(service: Served, model: str = "") -> Response:
    listed = service.registry.scan()
    return page("models", models=listed, model=service.model(model) if listed else None)


@router.get("/models/{name}/report")
def run_report(service: Served, name: str) -> Response:
    return FileResponse(service.model(name).run.report)


@router.get("/live")
def live(service: Served) -> Response:
    return page("live", models=service.registry.scan(), ports=service.ports())


@router.get("/login")
def login_form(next: str = "/") -> Response:
    return page("login", next=next, wrong=False)


@router.post("/login")
def login(
    request: Request, service: Served, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    if not service.access.is_token(token):
        return page("login", 401, next=next, wrong=True)
    response = RedirectResponse("/" + next.lstrip("/\\"), 303)
    response.set_cookie(COOKIE, service.access.cookie, httponly=True, secure=request.url.scheme == "https")
    return response
