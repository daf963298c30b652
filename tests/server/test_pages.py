"""The pages in headless Chromium. MODELZOO_SCREENSHOTS names a folder to keep a picture of each."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from playwright.sync_api import expect, sync_playwright

import modelzoo
from targets.protocol import Kind
from tests.machines import needs, needs_arm_gcc, needs_shared
from tests.recordings import SOUND_RATE, sound
from tests.server.running import analyze, serving

pytestmark = needs("chromium")
expect.set_options(timeout=60_000)
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MICROPHONE = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
SIZES = {"desktop": {"width": 1360, "height": 860}, "phone": {"width": 375, "height": 720}}
PAGES = ("/", "/analyze", "/live", "/history", "/analytics", "/models")
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def browsing(client, *flags):
    """Fails where a script does, a dialog opens unasked, or anything comes from another server."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*FLAGS, *flags])
        page, problems = browser.new_page(base_url=str(client.base_url), viewport=SIZES["desktop"]), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else problems.append(dialog.message)
        )
        page.on(
            "response", lambda each: each.url.startswith((str(client.base_url), "blob:")) or problems.append(each.url)
        )
        yield page
        assert not problems


def look(page, name):
    """At each width, nothing may stick out of the window, and every picture must have loaded."""
    for size in ("phone", "desktop"):
        page.set_viewport_size(SIZES[size])
        page.wait_for_load_state("load")
        assert page.evaluate("document.documentElement.scrollWidth") <= SIZES[size]["width"], name
        assert page.evaluate("Promise.all([...document.images].map((each) => each.decode())).then(() => true)")
        if folder := os.environ.get("MODELZOO_SCREENSHOTS"):
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=Path(folder, f"{name}_{size}.png"), full_page=True)


def upload(page, path, **context):
    page.goto("/analyze")
    page.locator("[name=file]").set_input_files(path)
    expect(page.locator("#preview polygon").first).to_be_visible()
    for name, text in context.items():
        page.locator(f"[name={name}]").fill(text)
    page.get_by_role("button", name="Analyze").click()
    expect(verdict := page.locator("#finding .verdict h2")).to_be_visible()
    return verdict.inner_text()


@needs_shared
def test_real_flights_through_every_page(uav, tmp_path):
    run, recordings = uav
    with serving([run.folder], tmp_path / "db") as client, browsing(client) as page:
        for number, (path, label) in enumerate(list(recordings.items())[::2]):
            analyze(client, path, f"flight_{number:02}.wav", device=f"UAV {label[0]}")
        for label in ("normal", "1_broken"):
            path = next(path for path, each in recordings.items() if each == label)
            (expected,) = modelzoo.predict(run.folder, path)
            verdict = upload(page, path, device="UAV 7", environment="Indoor, square flight")
            assert verdict == ("Normal" if label == "normal" else "Anomaly: 1_broken")
            expect(page.locator(".verdict")).to_contain_text(f"{expected.confidence:.1%}")
        look(page, "analyze_done")
        page.get_by_role("link", name="printable report").click()
        expect(page.locator("main")).to_contain_text("Indoor, square flight")
        look(page, "report")
        assert page.pdf().count(b"/Type /Page\n") == 1
        for path in PAGES:
            page.locator(f"nav a[href='{path}']").click()
            expect(page.locator(f"nav a[href='{path}']")).to_have_attribute("aria-current", "page")
            look(page, path.strip("/") or "dashboard")
        expect(page.locator("main")).to_contain_text(f"{run.results['targets']['pico']['flash_bytes']:,}")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download pico").click()
        assert download.value.suggested_filename == f"pico-{run.results['run_hash']}.zip"
        page.goto("/docs")
        expect(page.get_by_text("/api/v1/audio/analyze")).to_be_visible()


def test_text_stays_text_and_history_can_be_searched_paged_and_pruned(client, detector, small_dataset, tmp_path):
    path = sound(tmp_path / "a.wav", 1)
    for _ in range(25):
        analyze(client, path)
    with browsing(client) as page:
        odd = {"name": f"{MARKUP}.wav", "mimeType": "audio/wav", "buffer": sound(path, 2, 1300, level=0.2).read_bytes()}
        assert upload(page, odd, device=MARKUP, notes="</dd><script>alert(1)</script>") == "Unknown anomaly"
        look(page, "analyze_unknown")
        for address in ("/predictions/26", "/", "/analytics", "/history"):
            page.goto(address)
            expect(page.locator("main")).to_contain_text(MARKUP)
        page.get_by_role("link", name="Older").click()
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_label("Device").select_option(MARKUP)
        expect(page.locator("tbody")).to_contain_text("Unknown anomaly")
        page.get_by_role("button", name="Delete").click()
        expect(page.get_by_text("Nothing matches")).to_be_visible()
        page.goto("/history")
        page.get_by_role("searchbox").fill("A.WAV normal")
        page.keyboard.press("Enter")
        expect(page.get_by_text("25 recordings found")).to_be_visible()

        page.goto("/analyze")
        page.get_by_label("Model").select_option(detector.results["run_hash"])
        table = (small_dataset / "classes" / "Anomaly" / "imbalance_001.csv").read_text()
        drop = "(text) => { const held = new DataTransfer(); held.items.add(new File([text], 'fan.csv')); return held }"
        page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(drop, table)})
        expect(page.locator("#preview polygon")).to_have_count(3)
        page.get_by_role("button", name="Analyze").click()
        expect(page.locator("#finding")).to_contain_text("13 of 13 agree", use_inner_text=True)
        look(page, "analyze_vibration")


def test_empty_loading_and_error_states(diagnosis, tmp_path):
    with serving([tmp_path], tmp_path / "db", token := "a token of enough length") as client, browsing(client) as page:
        page.goto("/models")
        look(page, "login")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Models")).to_be_visible()
        for path in (*PAGES, "/predictions/1"):
            page.goto(path)
            expect(page.locator(".empty h2")).to_be_visible()
            look(page, f"empty_{path.split('/')[1]}")
        shutil.copytree(diagnosis.folder, tmp_path / "new run")
        page.goto("/analyze")
        held = []
        page.route("**/preview", lambda route: held.append(route), times=1)
        page.locator("[name=file]").set_input_files({"name": "a.wav", "mimeType": "audio/wav", "buffer": b"no sound"})
        expect(page.get_by_text("Reading a.wav")).to_be_visible()
        look(page, "analyze_loading")
        held[0].continue_()
        expect(page.get_by_role("alert")).to_contain_text("a.wav cannot be read as audio")
        expect(page.get_by_role("button", name="Analyze")).to_be_disabled()
        look(page, "analyze_error")


def test_the_live_view_hears_the_browsers_microphone(client, tmp_path):
    samples = soundfile.read(sound(tmp_path / "a.wav", 1, 2200, seconds=10))[0]
    soundfile.write(tmp_path / "a.wav", soxr.resample(samples, SOUND_RATE, 48000), 48000)
    with browsing(client, *MICROPHONE, f"--use-file-for-fake-audio-capture={tmp_path / 'a.wav'}") as page:
        page.goto("/live")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#now h2")).to_have_text("Anomaly: whine")
        expect(page.locator("#status")).to_have_text("Alarm")
        look(page, "live_microphone")
        page.get_by_role("button", name="Stop").click()
        page.get_by_label("Model").select_option(index=1)
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_role("alert")).to_contain_text("not trained on sound")


@needs_arm_gcc
@pytest.mark.slow
def test_the_live_view_shows_a_board(small_config, small_dataset, tmp_path):
    boards = pytest.importorskip("tests.boards.test_emulated_boards")
    settings = {"common.task_type": "diagnosis", "common.target_device": "pico", "training.model_name": "MLP"}
    run = modelzoo.run(small_config, tmp_path / "run", settings | {"training.quantization_method": "ptq"}, quiet=True)
    sensor = boards.emulated.Adxl355(np.tile(boards.recording(small_dataset, "Anomaly/imbalance_001.csv"), (3, 1)))
    board = boards.start(run, "pico", tmp_path, "-adxl355", sensor=sensor)
    with (
        boards.emulated.plugged_in(board, tmp_path / "port", boards.awaiting_the_host(sensor, Kind.MONITOR)) as port,
        serving([run.folder], tmp_path / "db", boards=[port]) as client,
        browsing(client) as page,
    ):
        page.goto("/live")
        page.get_by_label("Source").select_option(port)
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#bars i.ANOMALY, #bars i.UNKNOWN_ANOMALY").nth(20)).to_be_visible()
        look(page, "live_board")
