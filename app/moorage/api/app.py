"""The FastAPI application."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from moorage.api.metrics import Metrics
from moorage.api.routes import about, extender, gangs, lists, objects, page, questions, resources
from moorage.api.server.access import Access, AccessMiddleware
from moorage.api.wire import contract
from moorage.api.wire.replies import handle
from moorage.documents.faults import InvalidInput
from moorage.errors import SchedulingError
from moorage.service.service import Service

_HANDLED = (InvalidInput, SchedulingError, HTTPException, RequestValidationError, ClientDisconnect)
_BUSIEST = ("/filter", "/prioritize", "/bind", "/v1/placements")


def create_app(service: Service, metrics: Metrics, access: Access) -> FastAPI:
    """Return the application of one listener. Listeners share the service and its metrics."""
    app: FastAPI = FastAPIOffline(
        title="Moorage",
        summary="kube-scheduler's decisions behind HTTP, extensible in Python.",
        description="The examples work as given on the cluster of `moorage serve --demo`.",
        version=about.VERSION,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(_HANDLED, handle),
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.add_middleware(AccessMiddleware, access=access)
    # These go on the application itself, since FastAPI matches an included router's paths twice.
    questions.install(app, service, metrics)
    extender.install(app, service, metrics)
    app.include_router(objects.router(service))
    app.include_router(lists.router(service))
    app.include_router(resources.router(service))
    app.include_router(gangs.router(service))
    app.include_router(about.router(service))
    app.include_router(about.health_router(service, metrics))
    page.install(app)
    contract.install(app)
    # Routes are tried in order, and the documentation's come with the application.
    app.router.routes.sort(key=lambda route: getattr(route, "path", None) not in _BUSIEST)
    return app
