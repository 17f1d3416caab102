package importer

import (
	"context"
	"net/http"
	"slices"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

// lookUp returns those of the sorted signCodes that exist.
func lookUp(ctx context.Context, server *client.Client, signCodes []string) (map[string]wire.Series, error) {
	const oneByOne = 20
	known := map[string]wire.Series{}
	if len(signCodes) <= oneByOne {
		for _, signCode := range signCodes {
			series, err := server.Series(ctx, signCode)
			if err == nil {
				known[signCode] = series
			} else if client.StatusOf(err) != http.StatusNotFound {
				return nil, err
			}
		}
		return known, nil
	}
	for q := (client.SeriesQuery{Limit: 10000}); ; {
		page, err := server.ListSeries(ctx, q)
		for _, series := range page.Series {
			if _, wanted := slices.BinarySearch(signCodes, series.SignCode); wanted {
				known[series.SignCode] = series
			}
		}
		q.Cursor = page.Next
		if err != nil || q.Cursor == "" {
			return known, err
		}
	}
}
