package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Send events, and read their totals by day.
func Example() {
	c, stop := startRollupd() // in a program: client.New("http://127.0.0.1:8080")
	defer stop()
	ctx := context.Background()

	monday := time.Date(2024, 3, 4, 9, 0, 0, 0, time.UTC)
	_, err := c.Ingest(ctx, []client.Event{
		{MessageID: "order-1", SignCode: "sales", Value: "0.1", Timestamp: monday},
		{MessageID: "order-2", SignCode: "sales", Value: "0.2", Timestamp: monday},
		{MessageID: "order-2", SignCode: "sales", Value: "0.2", Timestamp: monday}, // a repeat counts once
		{MessageID: "order-3", SignCode: "sales", Value: "40", Timestamp: monday.AddDate(0, 0, 1)},
	}, client.IngestOptions{Wait: true})
	if err != nil {
		log.Panic(err)
	}

	rollups, err := c.Rollups(ctx, "sales", client.RollupQuery{Granularity: "day", From: "2024-03", To: "2024-04"})
	if err != nil {
		log.Panic(err)
	}
	for _, day := range rollups.Buckets {
		fmt.Println(day.Start.Format(time.DateOnly), "count", day.Count, "sum", day.Sum)
	}
	fmt.Println("total", rollups.Total.Sum)
	// Output:
	// 2024-03-04 count 2 sum 0.3
	// 2024-03-05 count 1 sum 40
	// total 40.3
}

// A bad event does not hold up the others in its request.
func ExampleRejectedError() {
	c, stop := startRollupd()
	defer stop()

	result, err := c.Ingest(context.Background(), []client.Event{
		{MessageID: "order-1", SignCode: "sales", Value: "12.5"},
		{MessageID: "order-2", SignCode: "sales", Value: "twelve"},
	}, client.IngestOptions{Wait: true})
	if rejected, ok := errors.AsType[*client.RejectedError](err); ok {
		// Sending these again as they are would not help.
		for _, r := range rejected.Rejected {
			fmt.Printf("event %d (%s) has a bad %s\n", r.Index, r.MessageID, r.Field)
		}
	} else if err != nil {
		log.Panic(err) // The whole request is safe to send again.
	}
	fmt.Println("accepted", result.Accepted)
	// Output:
	// event 1 (order-2) has a bad value
	// accepted 1
}

// A Sender takes events one at a time, and sends them in batches.
func ExampleSender() {
	c, stop := startRollupd()
	defer stop()
	ctx := context.Background()

	sender := c.NewSender(client.SenderConfig{})
	for call := range 2500 {
		err := sender.Send(ctx, client.Event{MessageID: fmt.Sprint("call-", call), SignCode: "api-calls", Value: "1"})
		if err != nil {
			log.Panic(err)
		}
	}
	// Events are only in memory until Close or Flush has returned nil.
	if err := sender.Close(ctx); err != nil {
		log.Panic(err)
	}

	// Accepted events are safe, and show in the totals a moment later.
	var series wire.Series
	for try := 0; series.Counted < 2500 && try < 600; try++ {
		time.Sleep(50 * time.Millisecond)
		series, _ = c.Series(ctx, "api-calls")
	}
	fmt.Println("counted", series.Counted)
	// Output: counted 2500
}

func ExampleClient_Void() {
	c, stop := startRollupd()
	defer stop()
	ctx := context.Background()

	_, err := c.Ingest(ctx, []client.Event{
		{MessageID: "order-1", SignCode: "sales", Value: "30"},
		{MessageID: "order-2", SignCode: "sales", Value: "12"},
	}, client.IngestOptions{Wait: true})
	if err != nil {
		log.Panic(err)
	}

	result, err := c.Void(ctx, "sales", "refunded", "order-2", "order-9")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("voided", result.Voided, "not found", result.NotFound)

	rollups, err := c.Rollups(ctx, "sales", client.RollupQuery{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("total", rollups.Total.Sum)
	// Output:
	// voided 1 not found [order-9]
	// total 30
}

// A statement never changes. What arrives after it shows as an adjustment.
func ExampleClient_IssueStatement() {
	c, stop := startRollupd()
	defer stop()
	ctx := context.Background()
	sellInMarch := func(order, value string) {
		sale := client.Event{MessageID: order, SignCode: "sales", Value: value, Timestamp: time.Date(2024, 3, 4, 9, 0, 0, 0, time.UTC)}
		if _, err := c.Ingest(ctx, []client.Event{sale}, client.IngestOptions{Wait: true}); err != nil {
			log.Panic(err)
		}
	}

	sellInMarch("order-1", "100")
	if _, err := c.IssueStatement(ctx, "sales", "2024-03"); err != nil {
		log.Panic(err)
	}
	sellInMarch("order-2", "7.5")

	statement, err := c.Statement(ctx, "sales", "2024-03")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("billed", statement.Total.Sum)
	for _, adjustment := range statement.Adjustments {
		fmt.Println("since then", adjustment.Sum)
	}
	// Output:
	// billed 100
	// since then 7.5
}
