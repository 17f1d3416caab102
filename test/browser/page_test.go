// Package browser_test drives the chart page in headless Chromium, with a
// real mouse and keyboard, against a real rollupd.
package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// page is a browser tab on a rollupd of its own. Its methods wait for what
// they need, and fail the test if it does not come.
type page struct {
	t    testing.TB
	ctx  context.Context
	node *harness.Node
	// tolerated are parts of the console errors that the test provokes.
	tolerated []string
}

func findChromium(t testing.TB) string {
	for _, name := range []string{
		"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.False(t, testenv.Real(), "chromium is not on PATH; `make tools` installs it")
	t.Skip("chromium is not on PATH")
	return ""
}

// start runs rollupd with these flags on its embedded stores, and a browser.
func start(t testing.TB, flags ...string) *page {
	return startOn(t, harness.Embedded(t), flags...)
}

func startOn(t testing.TB, stores *harness.Stores, flags ...string) *page {
	// chromedp adds --no-sandbox by itself, for root only.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)),
		chromedp.DisableGPU,
		chromedp.WindowSize(1280, 1000),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		// No series has this zone, so a label in the browser's own zone shows up as wrong.
		chromedp.Env("TZ=Pacific/Chatham"),
	)
	p := &page{t: t, node: stores.Start(flags...)}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	p.ctx = ctx
	require.NoError(t, chromedp.Do(ctx))
	p.failOnConsoleErrors()
	return p
}

func (p *page) failOnConsoleErrors() {
	const last = "end of test"
	messages := chromedp.Console(p.ctx)
	// The console keeps its order, so all that came before the last line has been read with it.
	p.t.Cleanup(func() {
		evaluate[any](p, `line => console.log(line)`, last)
		for message, err := range messages {
			require.NoError(p.t, err)
			if message.Text == last {
				return
			}
			expected := slices.ContainsFunc(p.tolerated, func(part string) bool { return strings.Contains(message.Text, part) })
			if (message.Type == chromedp.ConsoleError || message.IsException()) && !expected {
				p.t.Errorf("console: %s (%s)", message.Text, message.URL)
			}
		}
	})
}

func run[T any](p *page, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, testenv.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	_, err := run(p, chromedp.Steps(actions...))
	require.NoError(p.t, err)
}

// try calls a JavaScript function in the page.
func try[T any](p *page, function string, args ...any) (T, error) {
	list, err := json.Marshal(append([]any{}, args...))
	require.NoError(p.t, err)
	return run(p, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s) ?? null", function, list), chromedp.EvalAwaitPromise))
}

func evaluate[T any](p *page, function string, args ...any) T {
	p.t.Helper()
	result, err := try[T](p, function, args...)
	require.NoError(p.t, err)
	return result
}

// open loads the view with this query string.
func (p *page) open(query string) {
	p.t.Helper()
	p.do(chromedp.Navigate(p.node.URL + "/?" + query))
}

func (p *page) params() url.Values {
	values, err := url.ParseQuery(evaluate[string](p, `() => location.search.slice(1)`))
	require.NoError(p.t, err)
	return values
}

// await polls the visible text of the elements that match, with runs of
// white space as one space, until check accepts it.
func (p *page) await(selector, want string, check func(texts []string) bool) (texts []string) {
	p.t.Helper()
	testenv.Eventually(p.t, fmt.Sprintf("%s to show %s", selector, want), func() (err error) {
		texts, err = try[[]string](p, `selector => [...document.querySelectorAll(selector)]
			.filter(element => element.checkVisibility())
			.map(element => (element.innerText ?? element.textContent).replace(/\s+/g, " ").trim())`, selector)
		if err == nil && !check(texts) {
			err = fmt.Errorf("it shows %q", texts)
		}
		return err
	})
	return texts
}

// shows waits until the matching elements have exactly these texts.
func (p *page) shows(selector string, want ...string) {
	p.t.Helper()
	p.await(selector, fmt.Sprintf("%q", want), func(texts []string) bool { return slices.Equal(texts, want) })
}

// mentions waits until a matching element's text has this part, and returns that text.
func (p *page) mentions(selector, part string) string {
	p.t.Helper()
	has := func(text string) bool { return strings.Contains(text, part) }
	texts := p.await(selector, fmt.Sprintf("%q", part), func(texts []string) bool { return slices.ContainsFunc(texts, has) })
	return texts[slices.IndexFunc(texts, has)]
}

// charts waits for a chart of so many buckets, such as "31 days".
func (p *page) charts(buckets string) {
	p.t.Helper()
	p.mentions(fmt.Sprintf(`main[aria-busy=false] .plot[aria-label*=", %s."]`, buckets), "")
}

type box struct{ X, Y, Width, Height float64 }

// locate scrolls to the first matching element whose text has this part, once the view has loaded.
func (p *page) locate(selector, part string) (found box) {
	p.t.Helper()
	testenv.Eventually(p.t, fmt.Sprintf("%s with %q", selector, part), func() (err error) {
		var sides [4]float64
		sides, err = try[[4]float64](p, `(selector, part) => {
			if (document.querySelector("main[aria-busy=true]") && !document.querySelector("dialog")) throw "still loading";
			const element = [...document.querySelectorAll(selector)].find(element => element.textContent.includes(part));
			element.scrollIntoView({block: "nearest"});
			const {x, y, width, height} = element.getBoundingClientRect();
			return [x, y, width, height];
		}`, selector, part)
		found = box{sides[0], sides[1], sides[2], sides[3]}
		return err
	})
	return found
}

func (p *page) click(selector, part string) {
	p.t.Helper()
	b := p.locate(selector, part)
	p.do(chromedp.MouseClickXY(b.X+b.Width/2, b.Y+b.Height/2))
}

// write replaces the text of a form's field.
func (p *page) write(name, text string) {
	p.t.Helper()
	p.click(fmt.Sprintf("[name=%s]", name), "")
	evaluate[any](p, `() => document.activeElement.select()`)
	p.do(chromedp.KeyEvent(text))
}

// choose picks an option of the select with this label.
func (p *page) choose(label, value string) {
	p.t.Helper()
	selector := fmt.Sprintf("select[aria-label=%q]", label)
	p.locate(selector, "")
	evaluate[any](p, `(selector, value) => {
		const select = document.querySelector(selector);
		select.value = value;
		select.dispatchEvent(new Event("change"));
	}`, selector, value)
}

// bucketAt gives the middle of one of a chart's buckets, counted from 0.
func (p *page) bucketAt(index, of int) (x, y float64) {
	p.t.Helper()
	grid := p.locate(".plot .grid", "")
	return grid.X + grid.Width*(float64(index)+0.5)/float64(of), grid.Y - 60
}

func (p *page) hoverBucket(index, of int) {
	p.t.Helper()
	x, y := p.bucketAt(index, of)
	p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

func (p *page) clickBucket(index, of int) {
	p.t.Helper()
	p.do(chromedp.MouseClickXY(p.bucketAt(index, of)))
}

func (p *page) back() {
	evaluate[any](p, `() => history.back()`)
}

// download clicks a button and returns the file that it saves under this name.
func (p *page) download(button, name string) string {
	p.t.Helper()
	folder := p.t.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder})
	require.NoError(p.t, err)
	p.click("button", button)
	var content []byte
	testenv.Eventually(p.t, "the download", func() (err error) {
		content, err = os.ReadFile(filepath.Join(folder, name))
		if err == nil && len(content) == 0 {
			err = fmt.Errorf("%s is empty", name)
		}
		return err
	})
	return string(content)
}

// order is an event of the series "orders". The time is RFC 3339, or "" for now.
func order(id, value, at string, fields ...any) client.Event {
	event := client.Event{SignCode: "orders", MessageID: id, Value: value, Fields: map[string]any{}}
	if at != "" {
		var err error
		if event.Timestamp, err = time.Parse(time.RFC3339, at); err != nil {
			panic(err)
		}
	}
	for pair := range slices.Chunk(fields, 2) {
		event.Fields[pair[0].(string)] = pair[1]
	}
	return event
}

// total is the selector of the large figure of the charted statistic.
const total = ".tile[aria-current] strong"
