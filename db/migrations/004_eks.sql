-- +goose Up
ALTER TABLE clusters ADD COLUMN eks TEXT NOT NULL DEFAULT '{}';
CREATE INDEX clusters_on_eks ON clusters (eks ->> 'endpoint') WHERE kind = 'eks';

ALTER TABLE surveys ADD COLUMN eks_problem TEXT NOT NULL DEFAULT '';

-- What the inventory found, imported or not.
CREATE TABLE eks_clusters (
    account  TEXT NOT NULL,
    region   TEXT NOT NULL,
    name     TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    cluster  TEXT NOT NULL,
    PRIMARY KEY (account, region, name)
) STRICT;

CREATE INDEX eks_clusters_by_endpoint ON eks_clusters (endpoint);
