"""A detector's C, built for this computer and loaded into this process."""

import platform
from pathlib import Path

from codegen.detector import Detector
from codegen.execution import host_sources
from codegen.render import write_files
from modelzoo.cache import cached_folder, content_key
from targets.host import Host
from targets.toolchain import SHARED_LIBRARY, build_shared_library


def hosted(detector: Detector) -> Host:
    sources = host_sources(detector)

    def build(folder: Path) -> None:
        build_shared_library([each for each in write_files(sources, folder) if each.suffix == ".c"], folder)

    # It is built for this very processor, and computers may share a home folder.
    return Host(cached_folder("host", content_key(sources, platform.uname()[:5]), build) / SHARED_LIBRARY)
