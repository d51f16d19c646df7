package vpc

import (
	"strings"

	"slipway/internal/fleet"
)

// Record is a cluster as mattermost-cloud describes an external one. Programs written for that read it, so its keys are fixed.
type Record struct {
	ID                          string
	State                       fleet.ClusterState
	Provider                    string
	ProviderMetadataExternal    ProviderMetadata
	Provisioner                 string
	ProvisionerMetadataExternal ProvisionerMetadata
	AllowInstallations          bool
}

// ProviderMetadata is what a Record says of the cluster's infrastructure.
type ProviderMetadata struct {
	HasAWSInfrastructure bool
}

// ProvisionerMetadata is what a Record says of the cluster itself.
type ProvisionerMetadata struct {
	Name       string
	SecretName string
	Version    string
	VPC        string   `json:",omitempty"`
	Warnings   []string `json:",omitempty"`
}

// RecordOf returns the cluster's record. Every cluster is external in it, since Slipway builds none.
func RecordOf(c fleet.Cluster) Record {
	metadata := ProvisionerMetadata{
		Name: provisionerName(c.ID), SecretName: c.Access.SecretName, Version: strings.TrimPrefix(c.Report.Version, "v"), VPC: c.VPCID,
	}
	for _, w := range c.Warnings {
		metadata.Warnings = append(metadata.Warnings, w.Message)
	}
	return Record{
		ID: c.ID, State: c.State, AllowInstallations: c.AllowInstallations,
		Provider: string(fleet.External), ProviderMetadataExternal: ProviderMetadata{HasAWSInfrastructure: c.VPCID != ""},
		Provisioner: string(fleet.External), ProvisionerMetadataExternal: metadata,
	}
}
