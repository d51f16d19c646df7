//go:build e2e

// Package browser drives Chromium as one person would.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Browser is one person's Chromium. The test fails if a page throws, or breaks the content security policy.
type Browser struct {
	T   *testing.T
	ctx context.Context
}

// New starts a browser with no cookies.
func New(t *testing.T) Browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("the end-to-end tests need chromium on PATH: on Debian, apt-get install chromium")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WindowSize(1360, 700), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Chromium will not start as root with it

	ctx, timeout := context.WithTimeout(context.Background(), 30*time.Minute)
	ctx, free := chromedp.NewExecAllocator(ctx, options...)
	ctx, quit := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() { quit(); free(); timeout(); listening.Wait() })
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}

	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")) {
				t.Errorf("the browser's console says: %s", message.Text)
			}
		}
	})
	return Browser{t, ctx}
}

// Do runs steps of chromedp.
func (b Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.T.Fatalf("%v; the page says:\n%s", err, b.Text("body"))
	}
}

// Open loads a page.
func (b Browser) Open(url string) {
	b.T.Helper()
	b.Do(chromedp.Navigate(url))
}

// Fill types into the first field of that name.
func (b Browser) Fill(name, text string) {
	b.T.Helper()
	b.Do(chromedp.SendKeys(chromedp.CSS(fmt.Sprintf("[name=%q]", name)), text))
}

// Photograph saves the whole page among the test's artifacts, which go test -artifacts keeps.
func (b Browser) Photograph(name string) {
	b.T.Helper()
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(b.T.ArtifactDir(), name+".png"), png, 0o600)
	}
	if err != nil {
		b.T.Fatal(err)
	}
}

// Follow clicks a link or a button, and waits for the page that it leads to.
func (b Browser) Follow(selector string) {
	b.T.Helper()
	b.Sees(selector)
	Evaluate[bool](b, "window.left = true")
	b.Do(chromedp.Click(chromedp.CSS(selector)))
	b.Await(`!window.left && document.readyState === "complete"`)
}

// Submit is Follow by the keyboard, for a button that a late update may move from under the pointer.
func (b Browser) Submit(selector string) {
	b.T.Helper()
	b.Sees(selector)
	Evaluate[bool](b, fmt.Sprintf("window.left = true, document.querySelector(%q).focus(), true", selector))
	b.Press("Enter")
	b.Await(`!window.left && document.readyState === "complete"`)
}

// SignIn uses the sign-in form.
func (b Browser) SignIn(url, name, password string) {
	b.T.Helper()
	b.Open(url)
	b.Fill("name", name)
	b.Fill("password", password)
	b.Follow("button.primary")
}

// OnDemo opens the demo in a new browser, signed in with a role's button.
func OnDemo(t *testing.T, url, role string) Browser {
	t.Helper()
	b := New(t)
	b.Open(url)
	b.Follow("button[value=" + role + "]")
	return b
}

// Press sends a key and its character as one event, as a keyboard does. chromedp sends two, so no page could keep the character out.
func (b Browser) Press(key string) {
	b.T.Helper()
	characters := map[string]string{"/": "/", "Enter": "\r"}
	b.Command("Input.dispatchKeyEvent", map[string]string{"type": "keyDown", "key": key, "text": characters[key]})
}

// Command calls a method of the DevTools protocol.
func (b Browser) Command(method string, params map[string]string) {
	b.T.Helper()
	b.Do(chromedp.Func(func(ctx context.Context, page *chromedp.Target) error { return page.Call(ctx, method, params, nil) }))
}

// Sees waits until the page shows something that matches the selector.
func (b Browser) Sees(selector string) {
	b.T.Helper()
	b.Await(fmt.Sprintf("document.querySelector(%q)?.checkVisibility()", selector))
}

// Reads waits until an element's text contains the words.
func (b Browser) Reads(selector, words string) {
	b.T.Helper()
	b.Await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, words))
}

// Await waits until a JavaScript expression is true.
func (b Browser) Await(expression string) {
	b.T.Helper()
	err := wait.PollUntilContextTimeout(b.ctx, 50*time.Millisecond, 12*time.Minute, true, func(ctx context.Context) (bool, error) {
		holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return holds && err == nil, nil // an error is a page that is being replaced
	})
	if err != nil {
		b.T.Fatalf("never saw %s; the page says:\n%s", expression, b.Text("body"))
	}
}

// Text returns an element's text.
func (b Browser) Text(selector string) string {
	b.T.Helper()
	return Evaluate[string](b, fmt.Sprintf("document.querySelector(%q).innerText", selector))
}

// Evaluate returns the value of a JavaScript expression.
func Evaluate[T any](b Browser, expression string) T {
	b.T.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.T.Fatalf("%s: %v", expression, err)
	}
	return value
}
