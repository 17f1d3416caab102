package browser_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
)

const march = "series=orders&from=2024-03-01&to=2024-04-01"

func TestAVoidLeavesTheTotalsAndShowsBesideTheStatement(t *testing.T) {
	p := start(t)
	p.node.Save(order("a", "1", "2024-03-04T10:00:00Z"), order("b", "9", "2024-03-04T10:30:00Z"))
	p.open(march + "&tab=statements")
	p.locate("[name=period]", "")
	evaluate[any](p, `() => { document.querySelector("[name=period]").value = "2024-03" }`)
	p.click("button", "Issue statement")
	p.shows(".statement .summary", "March 2024 10")

	p.click(".tabs a", "Events")
	p.click("[data-key=void-b]", "")
	p.write("reason", "entered twice")
	p.click("dialog button", "Void")
	p.shows("tbody code", "a")
	p.write("id", "b\r")
	p.mentions("tbody tr", "voided entered twice")

	p.click(".tabs a", "Chart")
	p.shows(total, "1")
	p.click(".tabs a", "Statements")
	p.shows(".statement tbody tr", "Total -9 -1", "Total 10 2")
}

func TestATransformIsPreviewedAndThenRebuildsTheSeries(t *testing.T) {
	p := start(t)
	p.tolerated = []string{"status of 400", "status of 409"}
	p.node.Save(order("a", "1.5", "2024-03-04T10:00:00Z", "unit", "KB"), order("b", "7", "2024-03-04T11:00:00Z", "unit", "B"))
	p.open(march + "&tab=settings")

	p.write("timezone", "Mars/Olympus\r")
	p.mentions(".outcome .error", "Mars/Olympus")
	p.shows("[name=timezone][aria-invalid=true]", "")
	p.write("timezone", "UTC")
	p.write("title", "Bytes sent\r")
	p.shows("h1", "Bytes sent")

	p.write("transferFunction", "value *")
	p.mentions(".preview .error", "")
	p.write("transferFunction", `unit == "KB" ? value * 1000 : value`)
	p.shows(".preview tbody b", "7", "1,500")
	p.click("button", "Save")
	p.mentions("dialog", "This changes existing totals")
	assert.Equal(t, "8.5", harness.Text(p.node.Total("orders").Value))
	p.click("dialog button", "Rebuild")
	p.shows(total, "1,507")
}

func TestARejectIsRetriedOnceItsCauseIsMended(t *testing.T) {
	p := start(t)
	p.node.Define("orders", `{"transferFunction": "value * rate"}`)
	p.node.Post(`{"signCode": "orders", "messageId": "a", "value": 5, "timestamp": "2024-03-04T10:00:00Z", "account": 2882429806056571125}`)
	p.node.AwaitDrained()
	p.open(march + "&tab=rejects")
	p.mentions("tbody code", `"account":2882429806056571125`)
	p.node.Define("orders", `{"transferFunction": "value * (rate ?? 2)"}`)
	p.click("button", "Retry all")
	p.mentions(".empty", "Nothing is waiting")
	p.click(".tabs a", "Chart")
	p.shows(total, "10")
}

func TestAnAlertIsAddedAndRemoved(t *testing.T) {
	p := start(t)
	p.node.Define("orders", `{}`)
	p.open("series=orders&tab=alerts")
	p.write("limit", "1500.5\r")
	p.shows("tbody td:first-child", "A day is above 1,500.5")
	alerts, err := p.node.Client.Alerts(t.Context(), "orders")
	require.NoError(t, err)
	require.Len(t, alerts, 1)
	assert.Equal(t, "1500.5", alerts[0].Above)
	p.click("button", "Remove")
	p.shows("tbody tr")
}

func TestAnAuditShowsWhatItRepaired(t *testing.T) {
	p := start(t)
	p.node.Save(order("a", "5", "2024-03-04T10:00:00Z"))
	p.node.Exec("UPDATE rollups SET value = '6' WHERE granularity = 'day'")
	p.open("page=audits")
	p.click("button", "Run an audit")
	p.click("dialog button", "Run")
	p.shows(".heading .badge", "1 difference, 1 repaired")
	p.mentions("tbody tr", "orders sql day 2024-03-04")
}

func TestDeletingASeriesTakesItsName(t *testing.T) {
	p := start(t)
	p.node.Save(order("a", "5", ""))
	p.open("series=orders&tab=settings")
	p.click("button", "Delete series")
	p.write("confirmation", "order\r")
	p.mentions("dialog .error", "not this series' signCode")
	assert.EqualValues(t, 1, p.node.Series("orders").Counted)
	p.write("confirmation", "orders\r")
	p.shows("h1", "Send your first event")
}
