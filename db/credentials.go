package db

import (
	"context"

	"slipway/internal/fleet"
)

func credentialFields(c *fleet.Credential) []any { return []any{&c.ClusterID, &c.Encrypted} }

// Credential returns the encrypted kubeconfig of an imported cluster.
func (r Reader) Credential(ctx context.Context, clusterID string) (fleet.Credential, error) {
	return one(ctx, r, "cluster", credentialFields, `SELECT cluster_id, sealed FROM credentials WHERE cluster_id = ?`, clusterID)
}

// Credentials returns every encrypted kubeconfig.
func (r Reader) Credentials(ctx context.Context) ([]fleet.Credential, error) {
	return all(ctx, r, credentialFields, `SELECT cluster_id, sealed FROM credentials ORDER BY cluster_id`)
}

// SetCredential stores the encrypted kubeconfig of an imported cluster.
func (t Tx) SetCredential(ctx context.Context, c fleet.Credential) error {
	return t.exec(ctx, `INSERT OR REPLACE INTO credentials (cluster_id, sealed) VALUES (?, ?)`, c.ClusterID, c.Encrypted)
}

// DeleteCredential deletes a cluster's encrypted kubeconfig.
func (t Tx) DeleteCredential(ctx context.Context, clusterID string) error {
	return t.exec(ctx, `DELETE FROM credentials WHERE cluster_id = ?`, clusterID)
}
