package browsertest

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

const patience = time.Minute

// tab is a browser of its own, in which no name resolves but rebound.example, and that to loopback.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu                   sync.Mutex
	requests, complaints []string
}

func newTab(t *testing.T) *tab {
	if testing.Short() {
		t.Skip("it runs a browser")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testlab.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1440, 900), chromedp.StartTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopWaiting := context.WithTimeout(t.Context(), 5*patience)
	t.Cleanup(stopWaiting)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := &tab{t: t, ctx: ctx}
	b.do()
	require.NoError(t, chromedp.Listen(ctx, b.hear))
	return b
}

func (b *tab) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		referrer, _ := e.Request.Headers["Referer"].(string)
		b.requests = append(b.requests, strings.TrimSpace(e.Request.URL+" "+referrer))
	case *log.EventEntryAdded:
		if e.Entry.Level != "verbose" {
			b.complaints = append(b.complaints, e.Entry.Text)
		}
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		b.complaints = append(b.complaints, fmt.Sprint("console.", e.Type))
	}
}

// seen returns each request's URL and any Referer, and what is in the console.
func (b *tab) seen() (requests, complaints []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests), slices.Clone(b.complaints)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *tab) eval(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, expression)
	return result
}

// text is what can be seen of an element, on one line.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.eval(fmt.Sprintf(`[document.querySelector(%q)].map((e) => e?.checkVisibility() ? e.innerText : "")[0]`, selector))), " ")
}

// await waits until an element's text matches a pattern.
func (b *tab) await(selector, pattern string) {
	b.t.Helper()
	b.awaitMatch(func() string { return b.text(selector) }, pattern)
}

// awaitPeak does so for the highest point of a panel's chart, as a screen reader is told it.
func (b *tab) awaitPeak(panel, pattern string) {
	b.t.Helper()
	b.awaitMatch(func() string { return b.eval(`document.querySelector("` + panel + ` [role=slider]")?.ariaLabel`) }, "at most "+pattern)
}

func (b *tab) awaitMatch(read func() string, pattern string) {
	b.t.Helper()
	for re, deadline := regexp.MustCompile(pattern), time.Now().Add(patience); !re.MatchString(read()); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			_, complaints := b.seen()
			b.t.Fatalf("the page says %q, and not %q; the console has %q", read(), pattern, complaints)
		}
	}
}

func (b *tab) requireQuietConsole() {
	b.t.Helper()
	_, complaints := b.seen()
	require.Empty(b.t, complaints)
}
