package browser_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

const adminKey = "an-admin-key-for-the-browser-tests"

// runShownCommand pastes the empty page's command into a shell.
func (p *page) runShownCommand(env ...string) {
	p.mentions("pre", "curl")
	shell := exec.Command("sh", "-c", evaluate[string](p, `() => document.querySelector("pre").textContent`))
	shell.Env = append(shell.Environ(), env...)
	output, err := shell.CombinedOutput()
	require.NoError(p.t, err, "%s", output)
}

func TestTheCommandOfTheEmptyPageWorks(t *testing.T) {
	p := start(t)
	p.open("")
	p.runShownCommand()
	p.shows(".series-card h2, .series-card strong", "orders", "12.5")
}

func TestAKeyIsAskedForUsedAndForgotten(t *testing.T) {
	p := start(t, "--admin-key", adminKey)
	p.tolerated = []string{"status of 401"}
	p.open("")
	p.write("key", "wrong\r")
	p.mentions("dialog .error", "does not know that key")
	p.write("key", adminKey+"\r")
	assert.NotContains(t, p.mentions("pre", "Authorization"), adminKey)
	p.runShownCommand("ROLLUPD_KEY=" + adminKey)
	p.click(".series-card", "orders")
	p.shows(total, "12.5")
	assert.Contains(t, p.download("CSV", "orders-hour.csv"), "12.5")

	p.do(chromedp.Reload())
	p.shows(total, "12.5")
	p.click("button", "Forget key")
	p.mentions("dialog", "needs a key")
	p.shows(total)
}

func TestAReadKeySeesEveryTabAndIsToldWhatItMayNotDo(t *testing.T) {
	p := start(t, "--admin-key", adminKey)
	p.tolerated = []string{"status of 401", "status of 403"}
	p.node.Save(order("a", "5", ""))
	key, err := p.node.Client.CreateKey(t.Context(), wire.Key{Scope: "read", Prefixes: []string{"ord"}})
	require.NoError(t, err)
	p.open("series=orders")
	p.write("key", key.Secret+"\r")
	for _, tab := range []string{"Events", "Rejects", "Statements", "Alerts", "Settings"} {
		p.click(".tabs a", tab)
		p.shows(".tabs [aria-current]", tab)
	}
	p.write("title", "Mine\r")
	p.mentions(".outcome .error", "admin")
}

func TestMarkupInNamesAndValuesStaysText(t *testing.T) {
	const markup = `<img src=x onerror="alert('a&amp;b')"></svg> ?#%2F/+ مرحبا`
	p := start(t)
	definition, err := json.Marshal(wire.SeriesPatch{Title: new("t" + markup), Unit: new("<b>u</b>"), GroupBy: &[]string{"<i>"}})
	require.NoError(t, err)
	p.node.Define(markup, string(definition))
	event := order("m"+markup, "5", "2024-03-04T10:00:00Z", "<i>", "g"+markup)
	event.SignCode = markup
	p.node.Save(event)

	p.open("")
	p.shows(".series-card :is(h2, code, strong)", "t"+markup, markup, "5 <b>u</b>")
	p.click(".series-card", "")
	p.shows("h1", "t"+markup)
	p.choose("Group", "<i>")
	p.shows(".legend bdi", "g"+markup)
	p.hoverBucket(10, 24)
	p.mentions(".tooltip", "g"+markup+" 5 <b>u</b>")
	p.click(".legend a", "")
	p.shows(".chip", "<i> is g"+markup)
	p.click(".tabs a", "Events")
	p.shows("tbody code, .pair", "m"+markup, "<i> g"+markup)
	p.click("tbody button", "Void")
	p.write("reason", "<script>r</script>\r")
	p.mentions(".empty", "No events")
	p.open(url.Values{"series": {markup}, "tab": {"events"}, "id": {"m" + markup}}.Encode())
	p.mentions("tbody tr", "voided <script>r</script>")
	p.shows("main :is(img, script)")
}

func TestTheOverviewSearchesPagesAndDrawsOnlyWhatIsInView(t *testing.T) {
	p := start(t)
	var events []client.Event
	for i := range 100 {
		events = append(events, client.Event{SignCode: fmt.Sprintf("meter-%02d", i), MessageID: "a", Value: fmt.Sprint(i)})
	}
	p.node.Save(events...)
	p.open("")
	p.shows(".heading p, .series-card:first-child strong", "100 series", "0")
	asked := evaluate[int](p, `() => new Set(performance.getEntriesByType("resource").map(({name}) => /meter-\d+/.exec(name)?.[0])).size`)
	assert.Less(t, asked, 30)
	p.locate(".series-card", "meter-59")
	p.shows(".series-card:last-child strong", "59")
	p.click("a", "Next page")
	p.shows(".series-card:first-child h2", "meter-60")

	p.write("search", "ER-07")
	p.shows(".series-card :is(h2, strong)", "meter-07", "7")
	p.click(".series-card", "")
	p.shows("h1", "meter-07")
	p.back()
	p.shows(".series-card h2", "meter-07")
}

func TestALostServerIsSaidPlainlyAndItsReturnIsNoticed(t *testing.T) {
	p := start(t)
	p.tolerated = []string{"net::ERR_", "status of 503"}
	p.node.Save(order("a", "5", ""))
	p.open("series=orders")
	p.shows(total, "5")
	p.node.Kill()
	p.mentions("#trouble", "The server cannot be reached. What you see is from")
	p.shows("#pulse, "+total, "5")
	p.node.Start()
	p.node.Send(order("b", "2", ""))
	p.shows("#pulse, #trouble, "+total, "Live", "7")
}

func TestWithRedisDownTheFiguresAreCalledStale(t *testing.T) {
	stores := harness.Real(t)
	p := startOn(t, stores)
	p.node.Save(order("a", "5", ""))
	p.open("series=orders")
	p.shows(total, "5")
	stores.RedisServer.Kill()
	p.mentions(".notice", "Redis is down")
	p.shows(total, "5")
	p.click(".masthead a", "Operations")
	p.mentions(".tile", "Redis Down")
}

func TestAnUnknownSeriesIsExplained(t *testing.T) {
	p := start(t)
	p.tolerated = []string{"status of 404"}
	p.open("series=nothing-here")
	p.mentions(".empty", "nothing-here")
}

func TestEveryViewOfTheDemoFitsAPhone(t *testing.T) {
	p := start(t, "--demo")
	p.node.AwaitSeries("demo.egress", "the demo's history", func(s wire.Series) bool { return s.Counted > 0 })
	p.do(chromedp.EmulateViewport(360, 740))
	views := []string{"", "page=audits", "page=operations"}
	for _, view := range []string{
		"group=country&compare=previous", "draw=heat", "draw=table", "draw=lines&by=hour",
		"tab=events", "tab=rejects", "tab=statements", "tab=alerts", "tab=settings",
	} {
		views = append(views, "series=demo.orders&"+view)
	}
	for _, view := range views {
		p.open(view)
		p.mentions("main .card", "")
		assert.Zero(t, evaluate[int](p, `() => document.documentElement.scrollWidth - document.documentElement.clientWidth`), view)
	}
}
