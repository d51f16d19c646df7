package preflight

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/sandbox/k8s"
)

// Whatever a config holds, a drop can be made, and no result quotes a text.
func FuzzConfig(f *testing.F) {
	f.Add(`[{"name":"cloud-provider","value":"external"},{"name":"feature-gates","value":"AppArmor=true,A=1"}]`, "install v1.32.5")
	f.Add(`{"cloud_config":"","feature-gates":",=,AppArmor=t"}`, "KUBELET_EXTRA_ARGS=--feature-gates=CPUManager=true")
	f.Fuzz(func(t *testing.T, args, text string) {
		const secret = "hunter2"
		var object kube.Document
		field := FlagField{Path: "args", Component: fleet.APIServer}
		if json.Unmarshal([]byte(`{"args":`+args+`}`), &object) != nil || json.Unmarshal([]byte(args), &field.Args) != nil {
			return
		}
		config := Config{Object: controlPlane, From: minor(32), Fields: []FlagField{field}, Texts: []Text{{Path: "text", Content: text + " " + secret}}}
		for _, drop := range config.Drops(known, minor(33)) {
			if err := object.Apply(drop); err != nil || drop.New == "" && object.Get(drop.Field) != "" {
				t.Errorf("%s leaves %v: %v", drop, object, err)
			}
		}
		plan := fleet.Plan{To: "v1.33.0"}
		for _, r := range slices.Concat(Flags(known, plan, []Config{config}, nil), OldVersion(plan, []Config{config}, nil)) {
			if strings.Contains(r.Message+strings.Join(r.Objects, " "), secret) {
				t.Errorf("it quotes the text: %+v", r)
			}
		}
	})
}

// Whatever a record or its manifest holds, reading it ends, and no error is a decoder's own.
func FuzzHelmRecord(f *testing.F) {
	for _, seed := range []string{oldCronJob, laughs(), "&a {<<: [*a], items: [*a]}", `{"name": "a", "manifest": "kind: Pod"}`, string(k8s.PackHelm([]byte("{}")))} {
		f.Add([]byte(seed))
	}
	own := []error{nil, errNotARecord, errRecordTooLarge, errNotYAML, errDocumentTooLarge, errManifestTooLarge}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, data := range [][]byte{text, base64.StdEncoding.AppendEncode(nil, text), reports("daily", string(text)).Secret().Data["release"]} {
			var secret helmSecret
			secret.Data.Release = base64.StdEncoding.EncodeToString(data)
			if r := (&helmScan{left: fullHelmBudget}).read(t.Context(), secret); !slices.Contains(own, r.broken) {
				t.Errorf("got %v", r.broken)
			}
		}
	})
}
