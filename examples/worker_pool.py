"""A pool of workers that share jobs through Moorage. Each job is done at least once.

python worker_pool.py URL work NAME       one worker, with room for two jobs
python worker_pool.py URL submit COUNT    sees that many jobs through, and ends
"""

import asyncio
import json
import sys
from collections import defaultdict
from contextlib import suppress

import httpx

LEASE, WAIT = 5, 30  # Seconds.
POOL = {"pool": "example"}

url, role, argument = sys.argv[1:]
moorage = httpx.AsyncClient(base_url=url, timeout=WAIT + 10, limits=httpx.Limits())


async def call(method, path, **options):
    """Repeat a request until Moorage can answer it."""
    while True:
        with suppress(httpx.TransportError):
            reply = await moorage.request(method, path, **options)
            if reply.status_code not in (429, 503):
                return reply if reply.status_code == 404 else reply.raise_for_status()
        await asyncio.sleep(0.5)


async def renew_until_gone(path):
    while (await call("POST", f"{path}/renew", timeout=LEASE / 2)).is_success:
        await asyncio.sleep(LEASE / 5)


async def follow(**selector):
    """Yield the names of the pods that match, at first and after each event, with that event."""
    while True:
        listed = (await call("GET", "/v1/pods", params=selector)).json()
        names = {pod["metadata"]["name"] for pod in listed["items"]}
        version = listed["metadata"]["resourceVersion"]
        yield names, None
        while version:  # Resume until Moorage no longer knows what came after this version.
            query = selector | {"watch": True, "resourceVersion": version, "timeoutSeconds": WAIT}
            with suppress(httpx.HTTPError):
                async with moorage.stream("GET", "/v1/pods", params=query) as reply:
                    if reply.status_code == 410:
                        break
                    async for line in reply.raise_for_status().aiter_lines():
                        if (event := json.loads(line))["type"] == "ERROR":
                            version = None
                            break
                        metadata = event["object"]["metadata"]
                        version = metadata["resourceVersion"]
                        (names.discard if event["type"] == "DELETED" else names.add)(
                            metadata["name"]
                        )
                        yield names, event
            await asyncio.sleep(0.5)


async def work(name):
    async def stay_registered():
        node = {"metadata": {"labels": POOL}, "status": {"allocatable": {"cpu": "2", "pods": "10"}}}
        while True:
            await call("PUT", f"/v1/nodes/{name}", params={"leaseSeconds": LEASE}, json=node)
            await renew_until_gone(f"/v1/nodes/{name}")

    async def run(job):
        print(job, "started", flush=True)
        await asyncio.sleep(2)  # The real work goes here.
        print(job, "finished", flush=True)
        await call("DELETE", f"/v1/pods/default/{job}")

    running = {}
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(stay_registered())
        async for jobs, event in follow(fieldSelector=f"spec.nodeName={name}"):
            if not event:  # A job that has ended and is in a new list was committed again.
                running = {job: task for job, task in running.items() if not task.done()}
            for job in running.keys() - jobs:
                running.pop(job).cancel()
            for job in jobs - running.keys():
                running[job] = tasks.create_task(run(job))


async def submit(count):
    endings = defaultdict(asyncio.Queue)

    async def note_endings(changes):
        async for _, event in changes:
            if event and event["type"] == "DELETED":
                pod = event["object"]
                endings[pod["metadata"]["name"]].put_nowait(pod["status"]["reason"])

    async def see_through(job):
        container = {"name": "job", "resources": {"requests": {"cpu": "1"}}}
        spec = {"nodeSelector": POOL, "containers": [container]}
        pod = {"metadata": {"name": job, "labels": POOL}, "spec": spec}
        body = {"pods": [pod], "commit": True, "waitSeconds": WAIT, "leaseSeconds": LEASE}
        while True:
            if (await call("POST", "/v1/placements", json=body)).json()["fits"]:
                await renew_until_gone(f"/v1/pods/default/{job}")
                reason = "Unknown"  # If the watch had to list again, it may have missed the end.
                with suppress(TimeoutError):
                    reason = await asyncio.wait_for(endings[job].get(), LEASE)
                if reason == "Released":
                    return print(job, "is done", flush=True)
                print(job, "was lost:", reason, flush=True)

    changes = follow(labelSelector="pool=example")
    await anext(changes)  # The watch begins before any job can end.
    noting = asyncio.create_task(note_endings(changes))
    await asyncio.gather(*(see_through(f"job-{number}") for number in range(int(count))))
    noting.cancel()


asyncio.run({"work": work, "submit": submit}[role](argument))
