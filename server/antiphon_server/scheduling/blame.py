"""Whether a call is what kills its workers. Pure.

Sharing a death proves nothing, since any of the calls there may have caused it, or none. So a
suspect is run alone, and is found guilty only of deaths that it had to itself.
"""

from dataclasses import dataclass

from antiphon_server.errors import Death
from antiphon_server.supervision.link import WorkerLostError

DEATHS = 3
DEATHS_ALONE = 2
"""A guilty call was at that many deaths in a row without advancing, and alone at this many."""

DEATHS_ALONE_OF_ANY_KIND = 12
"""A worker that is killed or stopped from outside says little about the call that it was running.
But an engine can signal itself too, so there is a limit."""

_FEW_CALLS = 4
_RECENT_S = 60.0
"""A trial holds up everybody else, and a worker can outgrow its memory through nobody's fault. So
a crowd is tried only if the next worker does the same within this time."""


@dataclass
class Suspicion:
    deaths: int = 0
    deaths_alone: int = 0
    own_deaths_alone: int = 0
    accused: bool = False
    """Its workers outgrew their memory, so it needs a trial: a whole worker to itself."""
    outgrown: bool = False

    @property
    def guilty(self) -> bool:
        proved = self.deaths >= DEATHS and self.own_deaths_alone >= DEATHS_ALONE
        return proved or self.deaths_alone >= DEATHS_ALONE_OF_ANY_KIND

    def witness(self, lost: WorkerLostError) -> None:
        if not lost.suspects:
            return
        self.deaths += 1
        if lost.death is Death.MEMORY:
            again = self.outgrown and lost.job_age_s < _RECENT_S
            self.accused |= again or lost.suspects <= _FEW_CALLS
            self.outgrown = True
        # Memory may have been taken by a call that has since ended, unless this was a trial.
        if lost.on_trial if lost.death is Death.MEMORY else lost.suspects == 1:
            self.deaths_alone += 1
            self.own_deaths_alone += lost.death is not Death.OUTSIDE

    def advanced(self) -> None:
        """The call got further than before. That clears it, except of taking memory."""
        if not self.accused:
            self.deaths = self.deaths_alone = self.own_deaths_alone = 0
