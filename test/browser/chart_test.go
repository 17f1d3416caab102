package browser_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/rollupd/rollupd/sdk/client"
)

func TestAFigureIsTracedToItsEventsAndBackRetracesTheSteps(t *testing.T) {
	p := start(t)
	p.node.Define("orders", `{"timezone": "Asia/Shanghai"}`)
	p.node.Save(
		order("a", "9007199254740993", "2024-10-11T22:15:00+08:00"),
		order("b", "0.1234567890123456789", "2024-10-11T22:51:51+08:00"),
		order("c", "4", "2024-10-11T23:00:00+08:00"),
		order("d", "8", "2024-01-01T00:00:00+08:00"),
	)
	p.open("")
	p.click(".series-card", "orders")
	p.charts("10 months")
	p.clickBucket(9, 10)
	p.charts("31 days")
	p.clickBucket(10, 31)
	p.charts("24 hours")
	p.hoverBucket(22, 24)
	p.shows(".tooltip strong, .tooltip b", "Fri 11 Oct 2024, 22:00 UTC+08:00", "9,007,199,254,740,993.1234567890123456789")
	p.clickBucket(22, 24)
	p.shows("tbody td:nth-child(-n+3)",
		"11 Oct 2024, 22:51:51", "b", "0.1234567890123456789",
		"11 Oct 2024, 22:15:00", "a", "9007199254740993")

	p.back()
	p.charts("24 hours")
	p.do(chromedp.Reload())
	p.charts("24 hours")
	p.back()
	p.charts("31 days")
	p.back()
	p.charts("10 months")
	p.back()
	p.shows("h1", "Series")
}

func TestTheKeyboardDrillsDownAndKeepsItsPlace(t *testing.T) {
	p := start(t)
	p.node.Save(order("a", "5", "2024-03-02T23:30:00Z"))
	p.open("series=orders&from=2024-03-01&to=2024-04-01")
	p.charts("31 days")
	p.do(chromedp.Focus(".plot"), chromedp.KeyEvent(kb.ArrowRight+kb.ArrowRight))
	p.shows(".tooltip strong, .tooltip b", "Sat 2 Mar 2024", "5")
	p.do(chromedp.KeyEvent(kb.Enter))
	p.charts("24 hours")
	p.do(chromedp.KeyEvent(kb.End + kb.Enter))
	p.shows("tbody code", "a")
}

func TestAFirstTapShowsTheFiguresAndASecondOpensThem(t *testing.T) {
	p := start(t)
	p.node.Save(order("a", "5", "2024-03-02T23:30:00Z"))
	p.do(chromedp.EmulateViewport(375, 800, chromedp.EmulateMobile, chromedp.EmulateTouch))
	p.open("series=orders&from=2024-03-01&to=2024-03-04&by=day")
	p.charts("3 days")
	p.do(chromedp.TapXY(p.bucketAt(1, 3)))
	p.shows(".tooltip strong, .tooltip b", "Sat 2 Mar 2024", "5")
	assert.Equal(t, "day", p.params().Get("by"))
	p.do(chromedp.TapXY(p.bucketAt(1, 3)))
	p.charts("24 hours")
}

func TestDraggingZoomsAndTheArrowsMoveThroughTime(t *testing.T) {
	p := start(t)
	p.node.Save(order("a", "1", "2024-03-02T12:00:00Z"), order("b", "2", "2024-03-05T12:00:00Z"), order("c", "4", "2024-03-07T12:00:00Z"))
	p.open("series=orders&from=2024-03-01&to=2024-04-01")
	p.charts("31 days")
	fromX, y := p.bucketAt(5, 31)
	toX, _ := p.bucketAt(3, 31)
	p.do(chromedp.DragAndDropXY(fromX, y, toX, y))
	p.charts("72 hours")
	p.shows("[data-key=dates], "+total, "4 Mar – 6 Mar 2024", "2")
	p.click("[data-key=later]", "")
	p.shows("[data-key=dates], "+total, "7 Mar – 9 Mar 2024", "4")
	p.click("button", "Compare")
	p.shows(".tile[aria-current] small", "+100% · was 2")
	p.click("[data-key=widen]", "")
	p.shows("[data-key=dates], "+total, "5 Mar – 11 Mar 2024", "6")
}

func TestANewEventShowsWithoutAReloadInAnUnfinishedBucket(t *testing.T) {
	p := start(t)
	p.node.Save(order("a", "0.1", ""))
	p.open("series=orders&range=12m")
	p.shows(total, "0.1")
	evaluate[any](p, `() => { window.sameDocument = true }`)
	p.node.Send(order("b", "0.2", ""))
	p.shows(total, "0.3")
	p.shows(".plot .bars .unfinished", "")
	assert.True(t, evaluate[bool](p, `() => window.sameDocument`))
}

func TestGroupsShowTheTopFewAndOtherAndFilterAtAClick(t *testing.T) {
	p := start(t)
	p.node.Define("orders", `{"groupBy": ["region"]}`)
	p.node.Send(order("none", "100.5", "2024-03-04T10:00:00Z"))
	for i := 1; i <= 8; i++ {
		p.node.Send(order(fmt.Sprint("m", i), strconv.Itoa(10*i), "2024-03-04T10:00:00Z", "region", fmt.Sprint("r", i)))
	}
	p.node.AwaitDrained()
	p.open("series=orders&from=2024-03-01&to=2024-04-01")
	p.choose("Group", "region")
	p.shows(".legend .entry", "Not set 100.5", "r8 80", "r7 70", "r6 60", "r5 50", "r4 40", "Other 60")
	p.hoverBucket(3, 31)
	p.shows(".tooltip b", "100.5", "80", "70", "60", "50", "40", "60", "460.5")

	p.click(".legend a", "r7")
	p.shows(".chip, "+total, "70", "region is r7")
	assert.Equal(t, []string{"region:r7"}, p.params()["filter"])
	csv := p.download("CSV", "orders-day.csv")
	assert.Contains(t, csv, "r7,70,1,70")
	assert.NotContains(t, csv, "r8")

	p.click("button", "Filter")
	p.click("[name=missing]", "")
	p.click("dialog button", "Apply")
	p.shows(total, "170.5")
	p.click(".chip", "r7")
	p.shows(total, "100.5")
}

func TestADayOf25HoursHas25Buckets(t *testing.T) {
	p := start(t)
	p.node.Define("orders", `{"timezone": "America/Denver"}`)
	p.node.Save(
		order("summer", "1", "2023-11-05T01:30:00-06:00"),
		order("winter", "2", "2023-11-05T01:30:00-07:00"),
		order("late", "4", "2023-11-05T23:30:00-07:00"),
	)
	p.open("series=orders&from=2023-11-04&to=2023-11-07&by=day")
	p.charts("3 days")
	p.hoverBucket(1, 3)
	p.shows(".tooltip strong, .tooltip b", "Sun 5 Nov 2023 (25 hours)", "7")
	p.clickBucket(1, 3)
	p.charts("25 hours")
	p.hoverBucket(1, 25)
	p.shows(".tooltip strong, .tooltip b", "Sun 5 Nov 2023, 01:00 UTC-06:00", "1")
	p.clickBucket(2, 25)
	p.shows("tbody code", "winter")

	p.back()
	p.click("a", "Heat map")
	cells := p.locate(".heat.vacant", "")
	for share, id := range map[float64]string{0.25: "summer", 0.75: "winter"} {
		p.locate(".heat.vacant", "")
		p.do(chromedp.MouseClickXY(cells.X+share*cells.Width, cells.Y+1.5*cells.Height/24))
		p.shows("tbody code", id)
		p.back()
	}
}

func TestAnHourOfAShiftedSeriesListsTheEventsThatItCounts(t *testing.T) {
	p := start(t)
	p.node.Define("orders", `{"timeShift": "-10m"}`)
	p.node.Save(order("before", "1", "2024-03-04T10:00:00Z"), order("inside", "2", "2024-03-04T11:00:00Z"))
	p.open("series=orders&from=2024-03-04&to=2024-03-05")
	p.charts("24 hours")
	p.hoverBucket(10, 24)
	p.shows(".tooltip b", "2")
	p.clickBucket(10, 24)
	p.shows("tbody code", "inside")
}

func TestAnEmptyBucketOfAnAverageIsAGap(t *testing.T) {
	p := start(t)
	p.node.Define("orders", `{"logicType": "avg"}`)
	p.node.Save(order("a", "20", "2024-03-01T10:00:00Z"), order("b", "22", "2024-03-03T10:00:00Z"))
	p.open("series=orders&from=2024-03-01&to=2024-03-04&by=day")
	p.charts("3 days")
	assert.NotContains(t, evaluate[string](p, `() => document.querySelector(".line .solid").getAttribute("d")`), "L")
	p.click("a", "Table")
	p.shows("tbody td:nth-child(2)", "22", "–", "20")
	p.click(".tile", "Events")
	p.shows("tbody td:nth-child(2)", "1", "0", "1")
}

// BenchmarkYearOfHours times a click on Hour until the frame with all 8,760
// buckets has been painted, the server's part included. The target is 300 ms.
func BenchmarkYearOfHours(b *testing.B) {
	p := start(b)
	p.node.Save(hourly(time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC), 8760)...)
	p.open("series=orders&from=2023-01-01&to=2024-01-01")
	var totalMs, worstMs float64
	for b.Loop() {
		p.click("[data-key=by-month]", "")
		p.charts("12 months")
		// The clock stops a whole frame after the one that draws the plot, so painting counts too.
		evaluate[any](p, `() => { window.drawn = new Promise(resolve => {
			addEventListener("click", click => {
				const watcher = new MutationObserver(() => {
					if (!document.querySelector('.plot[aria-label*="8,760 hours"]')) return;
					watcher.disconnect();
					requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - click.timeStamp)));
				});
				watcher.observe(document.body, {subtree: true, attributeFilter: ["aria-label"]});
			}, {once: true});
		}) }`)
		p.click("[data-key=by-hour]", "")
		ms := evaluate[float64](p, `() => window.drawn`)
		totalMs, worstMs = totalMs+ms, max(worstMs, ms)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(totalMs/float64(b.N), "ms/click")
	b.ReportMetric(worstMs, "worst-ms")
}

func hourly(from time.Time, hours int) (events []client.Event) {
	for i := range hours {
		at := from.Add(time.Duration(i) * time.Hour).Format(time.RFC3339)
		events = append(events, order(at, fmt.Sprintf("%d.%02d", 100+i*37%900, i%100), at))
	}
	return events
}
