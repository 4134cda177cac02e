"""Everything that is stored, behind one object."""

from functools import partial

from steplens.schemas.records import Record
from steplens.schemas.scores import ScoringRules
from steplens.settings import Settings
from steplens.storage.backup import refuse_half_restored
from steplens.storage.database import Database
from steplens.storage.derived import Derived
from steplens.storage.documents import Documents, Key
from steplens.storage.keys import InstallationSecret, Keys
from steplens.storage.links import Links, node_of
from steplens.storage.listing import Listing
from steplens.storage.masking.masker import Masker, MaskSettings
from steplens.storage.migrate import migrate
from steplens.storage.records import Records
from steplens.storage.statistics import Statistics
from steplens.storage.writer import Writer


class Store:
    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings)
        try:
            migrate(self.database)
            refuse_half_restored(self.database)
            self.secret = InstallationSecret(self.database)
            self.keys = Keys(self.database)
            self.masker = Masker(MaskSettings(), partial(self.secret.derived, "mask"))
        except BaseException:
            self.database.close()
            raise
        self.records = Records(self.database)
        self.writer = Writer(self.records, self.masker.record)
        self.links = Links(self.database)
        self.derived = Derived(self.database)
        self.listing = Listing(self.database)
        self.statistics = Statistics(self.database, self.records)
        self.rules = Documents(self.database, "rules", ScoringRules)

    def rules_of(self, project: str) -> ScoringRules:
        return self.rules.get(Key(project)) or ScoringRules()

    def records_of(self, project: str, session_id: str) -> list[Record]:
        """The raw records that a session was derived from. They may also bear on sessions that share its traces."""
        links = self.links.reachable_from([(project, node_of(session_id))])
        return [record for record in self.records.at({link.revision for link in links}) if record.project == project]

    def close(self) -> None:
        self.writer.close()
        self.database.close()
