from podmuster.sandbox.setup import podmuster
from tests.node.cluster.programs import eventually, run
from tests.node.stories.user import deployment


async def test_doctor_passes_a_sound_installation_and_fails_one_without_binders(release, user):
    await user.start(deployment("share", 1, fraction=0.5))
    await eventually(lambda: run(*podmuster("doctor")))
    await release.stop_binders()

    async def complains():
        result = await run(*podmuster("doctor"), check=False)
        assert result.returncode == 1, result.stdout
        assert [line for line in result.stdout.splitlines() if line.startswith("fail") and "binder" in line]

    await eventually(complains)
