package plugin_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/plugin"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Upload an aggregator, and have a series use it. This one is the weighted
// average in examples/plugin.
func Example() {
	ctx := context.Background()
	c, err := client.New(serverURL)
	if err != nil {
		log.Panic(err)
	}
	if _, err := c.PutPlugin(ctx, "weighted", weightedAverageWasm); err != nil {
		log.Panic(err)
	}
	if _, err := c.PutSeries(ctx, "price", wire.SeriesPatch{LogicType: new("plugin:weighted")}); err != nil {
		log.Panic(err)
	}

	_, err = c.Ingest(ctx, []client.Event{
		{MessageID: "trade-1", SignCode: "price", Value: "10", Fields: map[string]any{"weight": 3}},
		{MessageID: "trade-2", SignCode: "price", Value: "20", Fields: map[string]any{"weight": 1}},
	}, client.IngestOptions{Wait: true})
	if err != nil {
		log.Panic(err)
	}
	rollups, err := c.Rollups(ctx, "price", client.RollupQuery{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(*rollups.Total.Value)
	// Output: 12.5
}

// An aggregator's own tests can make events with no server.
func ExampleNewEvent() {
	e := plugin.NewEvent(map[string]string{"value": "0.1", "size": "large"})

	value, _ := e.Number("value")
	fmt.Println(value)
	_, err := e.Number("size")
	fmt.Println(err)
	_, err = e.Number("weight")
	fmt.Println(err)
	// Output:
	// 1/10
	// size is "large", which is not a number
	// weight is missing
}
