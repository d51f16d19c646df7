-- +goose Up
-- An upgrade stays with the driver that planned it, even if its cluster's kind changes.
ALTER TABLE upgrades ADD COLUMN kind TEXT NOT NULL DEFAULT 'capi';
UPDATE upgrades SET kind = 'eks-anywhere'
WHERE instr(plan, '"apiVersion":"anywhere.eks.amazonaws.com/') OR cluster_id IN (SELECT id FROM clusters WHERE kind = 'eks-anywhere');
UPDATE upgrades SET kind = 'eks' WHERE instr(plan, '"apiVersion":"eks.amazonaws.com"');

-- Any driver can now describe a hosted cluster. What only EKS has moves into driverData.
DROP INDEX clusters_on_eks;
ALTER TABLE clusters RENAME COLUMN eks TO hosted;
UPDATE clusters SET hosted = json_patch(json_remove(hosted, '$.status', '$.autoMode', '$.door', '$.groups', '$.addons'), json_object('kind', 'eks', 'driverData', json_object(
    'status', hosted -> 'status', 'autoMode', hosted -> 'autoMode', 'door', hosted -> 'door', 'groups', hosted -> 'groups', 'addons', hosted -> 'addons')))
WHERE hosted ->> 'name' != '';
CREATE INDEX clusters_by_hosted_endpoint ON clusters (hosted ->> 'endpoint') WHERE hosted ->> 'kind' IS NOT NULL;

-- A hosted cluster that a Cluster object describes is upgraded through Cluster API.
UPDATE clusters SET kind = 'capi' WHERE kind = 'eks' AND management_id IS NOT NULL;

ALTER TABLE surveys RENAME COLUMN eks_problem TO hosted_problem;
ALTER TABLE eks_clusters RENAME TO hosted_clusters;
UPDATE hosted_clusters SET cluster = json_patch(json_remove(cluster, '$.status', '$.autoMode', '$.door'), json_object('kind', 'eks', 'driverData', json_object(
    'status', cluster -> 'status', 'autoMode', cluster -> 'autoMode', 'door', cluster -> 'door')));

-- The front page counts clusters by version and support calendar.
CREATE INDEX clusters_by_calendar ON clusters (version_key DESC, version, kind, hosted ->> 'kind', name_key);
