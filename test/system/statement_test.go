package system_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

func issueOctober(n *harness.Node, signCode string) harness.Reply {
	return n.Request(http.MethodPost, harness.SeriesPath(signCode)+"/statements", `{"period": "2024-10"}`)
}

func october(n *harness.Node, signCode string) (s wire.Statement) {
	n.Get(harness.SeriesPath(signCode) + "/statements/2024-10").Expect(http.StatusOK).Into(&s)
	return s
}

// adjusted lists a statement's adjustments as "group value count".
func adjusted(s wire.Statement) []string {
	lines := []string{}
	for _, a := range s.Adjustments {
		group := "total"
		if a.Group != nil {
			group = reference.GroupKey(a.Group)
		}
		lines = append(lines, fmt.Sprint(group, " ", a.Value, " ", a.Count))
	}
	return lines
}

func TestStatementHasEveryAcceptedEvent(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		// A long slice keeps the events uncounted when the statement is asked for.
		n.Define("slow", `{"slice": "2s"}`)
		for _, signCode := range []string{"new", "slow"} {
			n.Send(ones(signCode, "e", 30_000, "2024-10-01", time.Second)...)
			var issued wire.Statement
			issueOctober(n, signCode).Expect(http.StatusCreated).Into(&issued)
			assert.Equal(t, "30000", issued.Total.Sum, signCode)
		}
	})
}

func TestStatementAndVoidWaitForOtherNodesAndProducers(t *testing.T) {
	s := onReal(t)
	a, b := s.Start(), s.Start("--role", "api")
	a.Define("s", `{"slice": "2s"}`)
	for some := range slices.Chunk(ones("s", "e", 200_000, "2024-10-01", time.Second), 50_000) {
		b.Send(some...)
	}
	s.XAdd("s", "messageId", "produced", "value", "1", "timestamp", "2024-10-05T00:00:00Z")
	var issued wire.Statement
	issueOctober(a, "s").Expect(http.StatusCreated).Into(&issued)
	assert.Equal(t, "200001", issued.Total.Sum)

	a.Define("s", `{"slice": "6s"}`)
	a.AwaitDrained()
	b.Send(ev("s", "late", "1", "2024-10-06"))
	assert.Equal(t, wire.VoidReply{Voided: 1}, a.Void("s", "late"))
}

func TestNoStatementWhileANodeMayHoldEvents(t *testing.T) {
	s := onReal(t)
	a, b := s.Start(), s.Start()
	a.Save(ev("s", "a", "1", "2024-10-01"))
	s.RedisServer.Kill()
	b.Send(ev("s", "b", "2", "2024-10-02"))
	b.Kill()
	s.RedisServer.Start()
	a.AwaitStatus("Redis", func(status wire.Status) bool { return status.Stores.Redis.Up })

	assert.Contains(t, issueOctober(a, "s").Problem(http.StatusConflict).Detail, "may hold events")

	b.Start()
	var issued wire.Statement
	issueOctober(a, "s").Expect(http.StatusCreated).Into(&issued)
	assert.Equal(t, "3", issued.Total.Sum)
}

func TestStatementSaysHowManyRejectsWait(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"transferFunction": "10 / value"}`)
		n.Send(ev("s", "a", "2", "2024-10-01"), ev("s", "b", "0", "2024-10-02"), ev("s", "c", "0", "2024-10-03"))
		result := n.CLI("statements", "issue", "s", "2024-10")
		require.Zero(t, result.Code, result.Stderr)
		assert.Contains(t, result.Stdout, "2 rejects")
		assert.Equal(t, new(int64(2)), october(n, "s").Rejects)
	})
}

func TestAdjustmentsFollowTheStatementsDefinition(t *testing.T) {
	for name, change := range map[string]string{
		"another group": `{"groupBy": ["region", "plan"]}`,
		"no group":      `{"groupBy": []}`,
		"unit":          `{"unit": "Wh", "transferFunction": "value * 1000"}`,
		"logic":         `{"logicType": "max"}`,
		"zone":          `{"timezone": "Asia/Shanghai"}`,
		"time shift":    `{"timeShift": "48h"}`,
	} {
		t.Run(name, func(t *testing.T) {
			harness.Each(t, func(t *testing.T, s *harness.Stores) {
				n := s.Start()
				n.Define("s", `{"groupBy": ["region"], "unit": "kWh"}`)
				n.Send(ev("s", "a", "10", "2024-10-02", "region", "eu", "plan", "x"), ev("s", "b", "5", "2024-10-31T20:00:00Z", "region", "us"))
				n.PostWait(`{"messageId": "c", "signCode": "s", "value": 1, "timestamp": "2024-10-01T02:00:00", "region": "us"}`).Expect(http.StatusOK)
				issueOctober(n, "s").Expect(http.StatusCreated)

				n.Rebuild("s", change)
				assert.Empty(t, adjusted(october(n, "s")))

				n.Save(ev("s", "d", "7", "2024-10-31T23:00:00Z", "region", "eu"), ev("s", "e", "100", "2024-11-01T00:00:00Z", "region", "eu"))
				n.Void("s", "b")
				eu, us := reference.GroupKey(wire.Group{"region": new("eu")}), reference.GroupKey(wire.Group{"region": new("us")})
				assert.Equal(t, []string{eu + " 7 1", us + " -5 -1", "total 2 0"}, adjusted(october(n, "s")))
			})
		})
	}
}

func TestAdjustmentsNameTheEventsThatTheirDefinitionCannotCount(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"transferFunction": "value * price"}`)
		n.Send(ev("s", "a", "2", "2024-10-02", "price", 3))
		issueOctober(n, "s").Expect(http.StatusCreated)
		n.Rebuild("s", `{"transferFunction": ""}`)
		n.Save(ev("s", "b", "1", "2024-10-03", "price", 4), ev("s", "c", "1", "2024-10-04"), ev("s", "d", "1", "2024-11-01"))
		found := october(n, "s")
		assert.Equal(t, []string{"total 4 1"}, adjusted(found))
		assert.EqualValues(t, 1, found.Uncountable)
	})
}
