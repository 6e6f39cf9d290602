"""A simulation with an audit listening to it."""

from typing import Any

from p2pnb.network.contents import Sender, disclosures
from p2pnb.network.outcome import Outcome
from p2pnb.network.wire import Discreet, decode_summary
from p2pnb.privacy.audit import Audit
from p2pnb.sim.scenario import Scenario
from p2pnb.sim.simulation import Simulation


def run_audited(scenario: Scenario) -> tuple[Outcome, Audit]:
    job = scenario.job
    audit = Audit(scenario.tables, job.keys if job.partition == "horizontal" else (), decode_summary)

    def observe(receiver: str, sender: str, content: Any) -> None:
        if not isinstance(content, Discreet):
            audit.tell(receiver, disclosures(content, Sender(sender, job, simulation.atlas)))

    simulation = Simulation(scenario, observe)
    outcome = simulation.run()
    if outcome.learnt is not None:
        audit.tell(job.learner, outcome.learnt.opened)
    audit.close()
    return outcome, audit
