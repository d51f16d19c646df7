-- +goose Up
CREATE TABLE addons (
    cluster_id TEXT PRIMARY KEY REFERENCES clusters ON DELETE CASCADE,
    scanned_at INTEGER NOT NULL,
    scan       TEXT NOT NULL
) STRICT;

CREATE TABLE readiness (
    cluster_id TEXT PRIMARY KEY REFERENCES clusters ON DELETE CASCADE,
    record     TEXT NOT NULL
) STRICT;

-- The last change to what each cluster's readiness is built from, so that a reader decodes only the clusters that changed.
-- A removed cluster keeps its row, which tells readers to drop it.
CREATE TABLE readiness_changes (
    revision   INTEGER PRIMARY KEY AUTOINCREMENT,
    cluster_id TEXT NOT NULL UNIQUE
) STRICT;

INSERT INTO readiness_changes (cluster_id) SELECT id FROM clusters;

-- Inserting into this view records a change. REPLACE would not do, since a trigger takes the conflict policy of the statement that fires it.
CREATE VIEW readiness_changed AS SELECT cluster_id FROM readiness_changes;

-- +goose StatementBegin
CREATE TRIGGER readiness_changed INSTEAD OF INSERT ON readiness_changed BEGIN
    DELETE FROM readiness_changes WHERE cluster_id = new.cluster_id;
    INSERT INTO readiness_changes (cluster_id) VALUES (new.cluster_id);
END;

CREATE TRIGGER readiness_of_new_cluster AFTER INSERT ON clusters BEGIN INSERT INTO readiness_changed VALUES (new.id); END;
CREATE TRIGGER readiness_of_removed_cluster AFTER DELETE ON clusters BEGIN INSERT INTO readiness_changed VALUES (old.id); END;
CREATE TRIGGER readiness_of_changed_cluster AFTER UPDATE ON clusters
WHEN (old.name, old.labels, old.kind, old.version, old.problem, old.missing_since,
      old.source ->> 'refusal', old.source ->> 'paused', old.source ->> 'rolling' IS NULL,
      old.report ->> 'version', old.report ->> 'oldestKubelet', old.report ->> 'clusterApi', old.report ->> 'nodesProblem' IS NULL)
    IS NOT (new.name, new.labels, new.kind, new.version, new.problem, new.missing_since,
      new.source ->> 'refusal', new.source ->> 'paused', new.source ->> 'rolling' IS NULL,
      new.report ->> 'version', new.report ->> 'oldestKubelet', new.report ->> 'clusterApi', new.report ->> 'nodesProblem' IS NULL)
BEGIN INSERT INTO readiness_changed VALUES (new.id); END;

CREATE TRIGGER readiness_of_upgrade AFTER UPDATE ON upgrades WHEN old.started_at != new.started_at OR old.ended_at != new.ended_at
BEGIN INSERT INTO readiness_changed VALUES (new.cluster_id); END;
-- +goose StatementEnd
