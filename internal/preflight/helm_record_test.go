package preflight

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/testkit"
)

const canary = "hunter2"

// bomb is a record that unpacks to that many MiB. gzip allows several streams in a row.
func bomb(mebibytes int) []byte {
	one := testkit.Must(base64.StdEncoding.AppendDecode(nil, k8s.PackHelm(bytes.Repeat([]byte(" "), mebibyte))))
	return base64.StdEncoding.AppendEncode(nil, bytes.Repeat(one, mebibytes))
}

// laughs is a List whose aliases expand to 9^9 items.
func laughs() string {
	text := "kind: List\na0: &a0 {kind: Pod}\n"
	for i := range 9 {
		text += fmt.Sprintf("a%d: &a%[1]d {items: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text + "items: [*a9]"
}

func TestABrokenRecordAffectsOnlyItselfAndIsNeverQuoted(t *testing.T) {
	manifest := func(text string) string { return stored(reports("bad", text))[0] }
	whole := reports("bad", newCronJob).Secret().Data["release"]
	for name, c := range map[string]struct {
		secret string
		want   error
	}{
		"no data":           {storedAs("bad", nil), errNotARecord},
		"not base64":        {storedAs("bad", []byte("password: "+canary)), errNotARecord},
		"cut short":         {storedAs("bad", whole[:len(whole)-8]), errNotARecord},
		"not JSON":          {storedAs("bad", k8s.PackHelm([]byte(canary))), errNotARecord},
		"other JSON":        {storedAs("bad", k8s.PackHelm([]byte(`{}`))), errNotARecord},
		"a gzip bomb":       {storedAs("bad", bomb(600)), errRecordTooLarge},
		"not YAML":          {manifest("password: *" + canary), errNotYAML},
		"deep nesting":      {manifest(strings.Repeat("[", 100_000)), errNotYAML},
		"a large document":  {manifest("[" + strings.Repeat("a,", maxDocumentValues) + "]"), errDocumentTooLarge},
		"many documents":    {manifest(strings.Repeat("---\nx: '"+strings.Repeat(",", 200_000)+"'\n", 110)), errManifestTooLarge},
		"aliases":           {manifest(laughs()), errDocumentTooLarge},
		"a List in itself":  {manifest("&a {items: [*a]}"), errDocumentTooLarge},
		"a merge of itself": {manifest("&a {<<: *a}"), errDocumentTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			results := checkSecrets(t, c.secret, stored(reports("daily", oldCronJob))[0])
			wantResults(t, results, fleet.CauseHelm, dailyBlocks, "could-not-check: The record of a Helm release could not be read; Release shop/bad: revision 1: "+c.want.Error())
			for _, r := range results {
				if r.ReadFailed || r.Optional {
					t.Errorf("it would keep the findings of other releases, or count as ready: %+v", r)
				}
			}
		})
	}
}

func TestABrokenDocumentHidesNoOther(t *testing.T) {
	wantResults(t, checkSecrets(t, stored(reports("daily", "{\n"+oldCronJob))...), fleet.CauseHelm, dailyBlocks, "could-not-check: *not valid YAML")
}

func TestNothingButNamesAndVersionsIsKept(t *testing.T) {
	r := reports("daily", oldCronJob+"  annotations: {password: "+canary+"}\n"+
		"---\n{apiVersion: v1, kind: Secret, stringData: {password: "+canary+"}}\n"+
		"---\n{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: 'password: "+canary+"'}}\n"+
		"---\n{apiVersion: batch/"+canary+", kind: CronJob}\n"+
		"---\n{apiVersion: batch/v2, kind: 'password: "+canary+"'}\n"+
		"---\npassword: *"+canary)
	r.Values, r.ChartVersion = map[string]string{"password": canary}, "password: "+canary
	results := checkSecrets(t, stored(r)...)
	wantResults(t, results, fleet.CauseHelm, "blocker: *", "could-not-check: *", "warning: *")
	if text := fmt.Sprintf("%+v", results); strings.Contains(text, canary) {
		t.Errorf("got %s", text)
	}
}

func TestAGzipBombIsUnpackedNoFurtherThanTheLimit(t *testing.T) {
	data, left := base64.StdEncoding.EncodeToString(bomb(600)), fullHelmBudget
	var err error
	if allocated := testkit.Allocated(func() { _, err = left.unpack(data) }); !errors.Is(err, errRecordTooLarge) || allocated > 6*maxRecordBytes {
		t.Errorf("it allocated %d MiB, and gave %v", allocated/mebibyte, err)
	}
}

func TestTheScanStopsAtEachLimitForAClusterAndKeepsWhatItHasFound(t *testing.T) {
	s := serve(t, kubetest.Objects{"secrets": stored(reports("daily", oldCronJob), reports("weekly", strings.Repeat(oldCronJob, 100)), reports("yearly", ""))}, nil)
	for name, left := range map[string]helmBudget{
		"records": {1, maxClusterBytes, maxClusterValues},
		"bytes":   {maxRecords, 1000, maxClusterValues},
		"values":  {maxRecords, maxClusterBytes, 100},
	} {
		scan := testkit.Must(newHelmScan(t.Context(), s.Client, cronJobs))
		scan.left = left
		if err := scan.run(t.Context(), s.Client); !errors.Is(err, errTooManyRecords) || len(scan.releases) != 1 {
			t.Errorf("%s: got %+v, %v", name, scan.releases, err)
		}
	}
}

func TestAListOfSecretsThatHangsIsGivenUp(t *testing.T) {
	s := serve(t, nil, kubetest.Handlers{"secrets": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }})
	scan := testkit.Must(newHelmScan(t.Context(), s.Client, cronJobs))
	scan.timeout = time.Millisecond
	testkit.WantError(t, scan.run(t.Context(), s.Client), fault.Unavailable, "reading the records took more than")
}

func TestTooManyRecordsAreNoPass(t *testing.T) {
	list := `{"kind": "SecretList", "items": [` + strings.Repeat(stored(reports("daily", ""))[0]+",", 19) + `{}], "metadata": {"continue": "for ever"}}`
	wantResults(t, run(t, serve(t, nil, kubetest.Handlers{"secrets": kubetest.Text(list)})), fleet.CauseHelm,
		"could-not-check: Not every Helm release was checked: the records are past the limit*", "could-not-check: The record of *")
}

// BenchmarkHelmRecord reads a release of 1,000 objects, and the worst records that are read at all.
func BenchmarkHelmRecord(b *testing.B) {
	for name, data := range map[string][]byte{
		"ordinary": reports("daily", strings.Repeat(newCronJob+"spec: "+fullPod+"\n", 1000)).Secret().Data["release"],
		"dense":    reports("daily", strings.Repeat("---\n{"+strings.Repeat("a,", 200_000)+"}\n", 20)).Secret().Data["release"],
		"bomb":     bomb(600),
	} {
		var secret helmSecret
		secret.Data.Release = base64.StdEncoding.EncodeToString(data)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				(&helmScan{left: fullHelmBudget}).read(b.Context(), secret)
			}
		})
	}
}
