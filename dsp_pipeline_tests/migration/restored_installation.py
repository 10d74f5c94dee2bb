"""The state machine, with every output, withdrawals and restores."""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from dsp_pipeline.errors import NotLoadedError, RestoreError
from dsp_pipeline.portal import gate
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.withdrawal.request import Withdrawal
from dsp_pipeline.withdrawal.withdraw import withdraw
from dsp_pipeline_tests.migration.installation import Installation, one_of

SECRET = {"w1": "A1", "w2": "B1", "w3": "A2"}
SIDES = one_of([("geo",), ("dsp",), ("geo", "dsp")])


class RestoredInstallation(Installation):
    @initialize(sweeping=st.booleans(), sides=SIDES)
    def start(self, sweeping, sides):
        self.withdrawn = []
        self.world.config["pipeline"]["catalogue"] = True
        for id, municipality in SECRET.items():
            self.world.add_property(id, municipality, owner=f"secret of {id}")
        super().start(loaded=True, sweeping=sweeping, chunk=100)
        # A short history may draw none of these by itself.
        self.back_up()
        self.withdraw_property("w1")
        self.restore(sides)

    @rule()
    def back_up(self):
        self.step()
        self.backup = self.world.back_up("geo", "dsp")

    @rule(sides=SIDES)
    def restore(self, sides):
        self.step()
        self.tally[f"restores of {' and '.join(sides)}"] += 1
        self.world.restore(self.backup, *sides)
        self.damaged = self.was_ever_damaged = self.interrupted = True

    @rule(id=one_of(list(SECRET)))
    def withdraw_property(self, id):
        self.step()
        self.tally["withdrawals"] += 1
        self.withdrawn.append(id)
        try:
            self._withdraw(self.world, [id])
        except RestoreError:
            self._repeat_withdrawals()
            self._withdraw(self.world, [id])

    def _withdraw(self, world, ids):
        withdraw(world.settings(), world.messages, Withdrawal.as_typed(ids, [], False, None))

    def _repeat_withdrawals(self):
        """Does what the error asks of the operator."""
        self.tally["confirmed restores"] += 1
        try:
            self._withdraw(self.world, self.withdrawn)
        except RestoreError:
            gate.confirm_restore(Databases(self.world.settings()))

    def launch(self, job):
        try:
            return super().launch(job)
        except NotLoadedError:
            assert job == "export" and self.was_ever_damaged
            return False
        except RestoreError:
            self._repeat_withdrawals()
            return self.launch(job)

    @invariant()
    def nothing_withdrawn_is_public(self):
        marks = [f"secret of {id}".encode() for id in self.withdrawn]
        for key in self.world.keys(manifest=True):
            body = self.world.read(key)
            assert not any(mark in body for mark in marks), key

    def load_afresh(self, fresh):
        super().load_afresh(fresh)
        self._withdraw(fresh, self.withdrawn)

    def compare_with_fresh_load(self):
        self.nothing_withdrawn_is_public()
        super().compare_with_fresh_load()
