"""The FastAPI application."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from moorage.api.metrics import Metrics
from moorage.api.routes import about, objects, page, questions, verb_routes
from moorage.api.routes.handlers import handlers
from moorage.api.server.access import Access
from moorage.api.server.front import Front, Handler
from moorage.api.wire import contract
from moorage.api.wire.replies import handle
from moorage.documents.faults import InvalidInput
from moorage.errors import SchedulingError
from moorage.service.service import Scheduler


class Api:
    def __init__(self, scheduler: Scheduler) -> None:
        metrics = Metrics(scheduler)
        self._hot = handlers(scheduler, metrics)
        self.app = _application(scheduler, self._hot, metrics)

    def front(self, access: Access) -> Front:
        return Front(self.app, self._hot, access)


def _application(scheduler: Scheduler, hot: dict[str, Handler], metrics: Metrics) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="Moorage",
        summary="kube-scheduler's decisions behind HTTP, extensible in Python.",
        description="The examples work as given on the cluster of `moorage serve --demo`.",
        version=about.VERSION,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            (InvalidInput, SchedulingError, HTTPException, RequestValidationError), handle
        ),
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.include_router(questions.router(scheduler, hot))
    app.include_router(verb_routes.router(hot))
    app.include_router(objects.router(scheduler))
    app.include_router(about.router(scheduler))
    app.include_router(about.health_router(scheduler, metrics))
    page.install(app)
    contract.install(app)
    return app
