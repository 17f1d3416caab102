package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
)

func scrape(t *testing.T, m *Metrics) string {
	reply := httptest.NewRecorder()
	m.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	return reply.Body.String()
}

func observing(s *Snapshot) *Metrics {
	m := New()
	m.Observe(func() Snapshot { return *s })
	return m
}

func TestEachScrapeShowsThePresent(t *testing.T) {
	var s Snapshot
	m := observing(&s)
	assert.NotContains(t, scrape(t, m), "last_audit", "no audit is not a clean audit")

	s = Snapshot{Backlog: 7, CheckpointAge: 1500 * time.Millisecond, SQLUp: true, LastAudit: time.Unix(1000, 0), AuditDifferences: 2}
	m.Accepted.Add(3)
	page := scrape(t, m)
	for _, line := range []string{
		"rollupd_events_accepted_total 3", `rollupd_events_refused_total{reason="throttled"} 0`,
		"rollupd_backlog_events 7", "rollupd_checkpoint_age_seconds 1.5",
		`rollupd_store_up{store="redis"} 0`, `rollupd_store_up{store="sql"} 1`,
		"rollupd_last_audit_timestamp_seconds 1000", "rollupd_last_audit_differences 2",
	} {
		assert.Contains(t, page, "\n"+line+"\n")
	}
}

func TestOnlyTenSeriesAreNamedAndTheirNamesStayText(t *testing.T) {
	var s Snapshot
	m := observing(&s)
	for round := range 3 {
		s.Hot = nil
		for i := range 50 {
			s.Hot = append(s.Hot, wire.HotSeries{SignCode: fmt.Sprintf(`订单"\%d-%d`, round, i), Backlog: int64(50 - i)})
		}
		page := scrape(t, m)
		assert.Equal(t, 10, strings.Count(page, "sign_code="))
		assert.Contains(t, page, fmt.Sprintf(`{sign_code="订单\"\\%d-0"} 50`, round))
	}
}

func TestTheAlertRulesUseMetricsThatExist(t *testing.T) {
	page := scrape(t, observing(&Snapshot{LastAudit: time.Unix(1, 0), Stuck: map[string]int{"count": 1}}))
	rules, err := os.ReadFile("../../../deploy/alerts.yml")
	require.NoError(t, err)
	names := regexp.MustCompile(`rollupd_\w+`).FindAllString(string(rules), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Regexp(t, `(?m)^`+name+`[ {]`, page)
	}
}
