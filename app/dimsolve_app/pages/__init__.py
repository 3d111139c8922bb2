"""The front page. Its files hold no data and need no token; it calls `/v1` like any other client."""

from dimsolve_app.pages.routes import add_pages

__all__ = ["add_pages"]
