"""A site behind nginx, and a visitor's browser."""

import re
import subprocess
from contextlib import contextmanager

from dsp_pipeline.embedded.folders import cache_folder
from dsp_pipeline.embedded.private_files import locked
from dsp_pipeline_tests.browser import chromium
from dsp_pipeline_tests.imports.servers import program
from dsp_pipeline_tests.processes import free_port, is_listening, running, wait_for

DESKTOP, PHONE = {"width": 1280, "height": 860}, {"width": 320, "height": 640}
_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port};
        location /registry/ {{
            proxy_pass {bucket};
            proxy_buffering off;
        }}
    }}
}}
"""


@contextmanager
def browsing(world):
    port = free_port()
    with running(world, "browse", ["dsp", "browse", "--port", str(port)], patience=10):
        wait_for(world, lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}/"


@contextmanager
def behind_nginx(world):
    """Gives the site's address, which has a path. The bucket is private, so `dsp browse` signs."""
    nginx, port = program("nginx"), free_port()
    with browsing(world) as bucket:
        (world.folder / "nginx.conf").write_text(_NGINX.format(port=port, bucket=bucket))
        command = [nginx, "-p", world.folder, "-c", "nginx.conf", "-e", "stderr"]
        with running(world, "nginx", command, patience=10):
            wait_for(world, lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}/registry/"


@contextmanager
def visiting(address, viewport=DESKTOP, allowed=(), **options):
    """Fails on any message in the console, and on any request for something outside the site.

    Those that begin with one of `allowed` pass.
    """
    top, faults = re.split(r"site/level-|index\.html", address)[0], []
    with chromium() as browser:
        page = browser.new_page(viewport=viewport, has_touch=viewport is PHONE, **options)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda it: it.url.startswith(top) or faults.append(it.url))
        page.goto(address)
        yield page
    faults = [fault for fault in faults if not fault.startswith(allowed)]
    assert not faults, faults


def search(page, text):
    page.locator(".search input").fill(text)
    page.keyboard.press("Enter")


def shown_property(page):
    return page.locator("#property h2")


def fact(page, name):
    """Gives what the report says beside a name."""
    named = page.get_by_text(name, exact=True)
    return page.locator("#property .facts div", has=named).locator("dd")


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def serious_findings(page):
    """Gives what axe-core holds against the page as it stands."""
    modules = cache_folder() / "axe"
    modules.mkdir(parents=True, exist_ok=True)
    with locked(modules / "lock"):
        if not (modules / "package-lock.json").exists():
            (modules / "package.json").write_text("{}")
            install = [program("npm"), "install", "--ignore-scripts", "--no-audit", "axe-core@4"]
            subprocess.run(install, cwd=modules, check=True, capture_output=True)
    page.evaluate((modules / "node_modules/axe-core/axe.min.js").read_text())
    return [
        (it["id"], it["nodes"][0]["html"])
        for it in page.evaluate("axe.run({preload: false})")["violations"]
        if it["impact"] in ("serious", "critical")
    ]
