package preflight

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	"slipway/internal/testkit"
)

const (
	apps, namespaces = 500, 50
	mebibyte         = 1 << 20
)

// fullPod is a pod of about 7 KB with a sidecar. Its arguments are its number, its app and its namespace.
var fullPod = func() string {
	repeat := func(n int, item string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = strings.ReplaceAll(item, "#", strconv.Itoa(i))
		}
		return strings.Join(items, ",")
	}
	return `{"metadata":{"name":"app-%[2]d-7d9f8b6c5-%[1]d","namespace":"team-%[3]d",` +
		`"labels":{"app":"app-%[2]d",` + repeat(6, `"app.example.com/label-#":"some-value"`) + `},` +
		`"annotations":{` + repeat(6, `"example.com/checksum-#":"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"`) + `},` +
		`"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"app-%[2]d-7d9f8b6c5","controller":true}],` +
		`"managedFields":[` + repeat(2, `{"manager":"manager-#","operation":"Update","apiVersion":"v1","fieldsV1":{`+repeat(25, `"k:{\"name\":\"SETTING\"}":{".":{},"f:name":{}}`)+`}}`) + `]},` +
		`"spec":{"nodeName":"w-1","volumes":[{"name":"tmp","emptyDir":{}},` + repeat(3, `{"name":"config-#","configMap":{"name":"settings","defaultMode":420}}`) + `],` +
		`"containers":[` + repeat(2, `{"name":"c-#","image":"registry.example.com/team/app:1.2.3","env":[`+repeat(15, `{"name":"SETTING_#","value":"https://service.example"}`)+`],`+
		`"volumeMounts":[`+repeat(3, `{"name":"config-#","mountPath":"/etc/config-#","readOnly":true}`)+`]}`) + `]},` +
		`"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"},` + repeat(4, `{"type":"Stage#","status":"True","lastTransitionTime":"2026-01-01T12:00:00Z"}`) + `],` +
		`"containerStatuses":[` + repeat(2, `{"name":"c-#","ready":true,"restartCount":0,"image":"registry.example.com/team/app:1.2.3","state":{"running":{"startedAt":"2026-01-01T12:00:00Z"}}}`) + `]}}`
}()

// serveMany makes each page of pods as it is asked for, so that the server holds none. Every pod
// has local data, which is the most that preflight has to remember. atLastPage runs before that page is sent.
func serveMany(t testing.TB, pods int, atLastPage func()) *kubetest.Server {
	var budgets []string
	for app := range apps {
		budgets = append(budgets, kubetest.Budget(fmt.Sprint("app-", app),
			fmt.Sprintf(`{metadata: {namespace: team-%d}, spec: {minAvailable: %d, selector: {matchLabels: {app: app-%d}}}}`, app%namespaces, pods/apps, app)))
	}
	return serve(t, nil, kubetest.Handlers{
		"poddisruptionbudgets": kubetest.Text(`{"kind":"List","items":[` + strings.Join(budgets, ",") + `]}`),
		"pods": func(w http.ResponseWriter, r *http.Request) {
			from := testkit.Must(strconv.Atoi(cmp.Or(r.FormValue("continue"), "0")))
			to, next := min(pods, from+testkit.Must(strconv.Atoi(r.FormValue("limit")))), ""
			if to < pods {
				next = strconv.Itoa(to)
			} else {
				atLastPage()
			}
			separator := `{"kind":"PodList","metadata":{"continue":"` + next + `"},"items":[`
			for i := from; i < to; i++ {
				_, _ = io.WriteString(w, separator)
				_, _ = fmt.Fprintf(w, fullPod, i, i%apps, i%namespaces)
				separator = ","
			}
			_, _ = io.WriteString(w, "]}")
		},
	})
}

// heap counts garbage too, until it is collected.
func heap() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64()) / mebibyte
}

func liveHeap() float64 {
	runtime.GC()
	return heap()
}

func TestEveryPageCountsAndNoPodIsKept(t *testing.T) {
	var late atomic.Value
	s := serveMany(t, 5000, func() { late.Store(liveHeap()) })
	before := liveHeap()
	results := run(t, s)
	wantResults(t, results, fleet.CauseLocalData, "warning: * 5000 pods; *")
	wantResults(t, results, fleet.CausePDB, "blocker: * 500 PodDisruptionBudgets; *minAvailable is 10, of 10 pods*")
	if grown := late.Load().(float64) - before; grown > 4 {
		t.Errorf("by the last page, preflight held %.1f MiB", grown)
	}
}

func BenchmarkWorkload(b *testing.B) {
	for _, pods := range []int{5000, 50000} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			s := serveMany(b, pods, func() {})
			before := liveHeap()
			done, highest := make(chan struct{}), make(chan float64)
			go func() {
				for peak, tick := before, time.Tick(time.Millisecond); ; {
					select {
					case <-tick:
						peak = max(peak, heap())
					case <-done:
						highest <- peak
						return
					}
				}
			}()
			b.SetBytes(int64(pods * len(fullPod)))
			for b.Loop() {
				run(b, s)
			}
			close(done)
			b.ReportMetric(<-highest-before, "peak-MiB")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*pods), "µs/pod")
		})
	}
}
