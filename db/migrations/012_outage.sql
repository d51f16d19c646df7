-- +goose Up
-- The run of failed checks that a cluster is in, so that a restart neither forgets it nor announces it twice.
ALTER TABLE clusters ADD COLUMN outage TEXT NOT NULL DEFAULT '{}';
UPDATE clusters SET outage = '{"announced":true}' WHERE problem != '';

-- A read that failed is now a warning beside the last facts, with a subject of its own. It keeps its snooze.
UPDATE warnings SET subject = ltrim(subject || ' (unread)'), warning = json_set(warning, '$.subject', ltrim(subject || ' (unread)'))
WHERE snoozed_until > 0
    AND (warning ->> 'message' LIKE '%could not check the Nodes or their kubelets:%' OR warning ->> 'message' LIKE '%could not check the deployments in namespace %');
