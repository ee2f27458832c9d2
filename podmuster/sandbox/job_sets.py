"""A stand-in for the JobSet operator. It creates Jobs in the order of `dependsOn`, and marks a set as completed.

The real Job controller runs the Jobs. A failed Job restarts the set, up to `maxRestarts` times, and Jobs follow a new
`parallelism`. Suspension, failure rules and every other policy of a JobSet are left out.
"""

from __future__ import annotations

from collections.abc import Iterator

from grouper.preview import reference_to
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.resources import Gvk, Json, Key, Resource, has_condition, key_of, patched
from kubeio.tasks import together
from kubeio.workqueue import WorkQueue
from podmuster_plugins.jobset import ATTEMPT_LABEL, INDEX_LABEL, JOB_SET, NAME_LABEL, SET_LABEL

JOB_SETS = Resource(JOB_SET.gvk, "jobsets")
JOBS = Resource(Gvk("batch", "v1", "Job"), "jobs")
CONTROLLER = "jobset.sigs.k8s.io/jobset-controller"


class JobSetOperator:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._sets: Cache[Json] = Cache(client, JOB_SETS, dict)
        self._jobs: Cache[Json] = Cache(client, JOBS, dict, query={"labelSelector": SET_LABEL})
        self._queue: WorkQueue[Key] = WorkQueue("job-sets", self._reconcile, workers=1)

    async def run(self) -> None:
        self._sets.on_change(lambda key, _old, _new: self._queue.add(key))
        self._jobs.on_change(self._on_job_change)
        await together(self._sets.run(), self._jobs.run(), self._queue.run())

    def _on_job_change(self, key: Key, old: Json | None, new: Json | None) -> None:
        if job := new or old:
            self._queue.add((key[0], job["metadata"]["labels"][SET_LABEL]))

    async def _reconcile(self, key: Key) -> None:
        if (job_set := self._sets.get(key)) is None or has_condition(job_set, "Completed"):
            return
        if job_set["spec"].get("managedBy", CONTROLLER) != CONTROLLER:
            return
        replicated_jobs = job_set["spec"]["replicatedJobs"]
        desired = {each["name"]: list(_jobs_of(job_set, each)) for each in replicated_jobs}
        stored = [job for jobs in desired.values() for each in jobs if (job := self._jobs.get(key_of(each)))]
        if await self._restart(job_set, stored):
            return
        for each in replicated_jobs:
            if all(self._have_reached(desired[other["name"]], other["status"]) for other in each.get("dependsOn", ())):
                for job in desired[each["name"]]:
                    await self._apply(job)
        if all(self._have_reached(jobs, "Complete") for jobs in desired.values()):
            status = {"conditions": [{"type": "Completed", "status": "True"}]}
            await self._client.patch(JOB_SETS, key, {"status": status})

    async def _restart(self, job_set: Json, jobs: list[Json]) -> bool:
        """Takes the next step of a restart, and says whether new Jobs must wait for it."""
        restarts = _restarts(job_set)
        if earlier := [job for job in jobs if int(job["metadata"]["labels"][ATTEMPT_LABEL]) < restarts]:
            for job in (each for each in earlier if "deletionTimestamp" not in each["metadata"]):
                options = {"propagationPolicy": "Foreground", "preconditions": {"uid": job["metadata"]["uid"]}}
                await self._client.request("DELETE", JOBS.path(*key_of(job)), options)
            return True
        has_failed = any(has_condition(job, "Failed") for job in jobs)
        if has_failed and restarts < job_set["spec"].get("failurePolicy", {}).get("maxRestarts", 0):
            status = {"restarts": restarts + 1}
            self._sets.absorb(await self._client.patch(JOB_SETS, key_of(job_set), {"status": status}))
        return has_failed

    async def _apply(self, job: Json) -> None:
        sizes = {field: job["spec"][field] for field in ("parallelism", "completions") if field in job["spec"]}
        if (stored := self._jobs.get(key_of(job))) is None:
            self._jobs.absorb(await self._client.create(JOBS, job))
        elif any(stored["spec"].get(field) != size for field, size in sizes.items()):
            self._jobs.absorb(await self._client.patch(JOBS, key_of(job), {"spec": sizes}))

    def _have_reached(self, jobs: list[Json], status: str) -> bool:
        def has_reached(job: Json) -> bool:
            is_ready = job["status"].get("ready", 0) >= job["spec"]["parallelism"]
            return has_condition(job, "Complete") or (status == "Ready" and is_ready)

        return all((stored := self._jobs.get(key_of(job))) and has_reached(stored) for job in jobs)


def _restarts(job_set: Json) -> int:
    return int(job_set.get("status", {}).get("restarts", 0))


def _jobs_of(job_set: Json, replicated_job: Json) -> Iterator[Json]:
    namespace, name = key_of(job_set)
    for index in range(replicated_job.get("replicas", 1)):
        labels = {SET_LABEL: name, NAME_LABEL: replicated_job["name"], INDEX_LABEL: str(index)}
        labels[ATTEMPT_LABEL] = str(_restarts(job_set))
        metadata = {
            "name": f"{name}-{replicated_job['name']}-{index}",
            "namespace": namespace,
            "labels": labels,
            "ownerReferences": [reference_to(job_set)],
        }
        yield patched(
            replicated_job["template"], {"metadata": metadata, "spec": {"template": {"metadata": {"labels": labels}}}}
        )
