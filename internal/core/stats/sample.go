package stats

import (
	"errors"
	"strings"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/transform"
)

// Sample is what a series makes of one event. Its time is shifted.
type Sample struct {
	Reading
	HasValue bool
	Event    *event.Event
	Group    string
	// Tag stays with a meter's reading, for Meters.Split.
	Tag    string
	member Member
}

func (s *Sample) divides() bool { return string(s.Event.Logic) == "divide" }

// Admit checks what can be known of a new event without evaluating it.
func (l *Logic) Admit(e *event.Event) error {
	if len(e.Logic) > 0 && SeriesLogicType(e.Logic) != l.LogicType {
		if _, err := KindOf(SeriesLogicType(e.Logic)); err != nil {
			return err
		}
		return fault.Field("logicType", "%q does not fit the series, whose logicType is %q; leave it out", e.Logic, l.LogicType)
	}
	if len(e.Transfer) > 0 {
		if l.transfer == nil {
			_, err := compileOnEvent(e)
			return err
		}
		if string(e.Transfer) != l.TransferFunction {
			return fault.Field("transferFunction", "%.80q differs from the series' own, %.80q; leave it out", e.Transfer, l.TransferFunction)
		}
	}
	if l.transfer != nil {
		return nil
	}
	return l.checkValue(e)
}

func (l *Logic) checkValue(e *event.Event) error {
	optional := l.Kind == Count || l.Kind == Plugin
	if e.ValueKind == event.Number || l.Kind == Unique || optional && e.ValueKind == event.NoValue {
		return nil
	}
	return e.ValueError()
}

func compileOnEvent(e *event.Event) (*transform.Program, error) {
	program, err := transform.Compile(string(e.Transfer))
	if err != nil {
		return nil, fault.AsField("transferFunction", err)
	}
	return program, nil
}

// Sampler evaluates events. It is for one goroutine and one batch of work.
type Sampler struct {
	logic   *Logic
	groups  strings.Builder
	scratch []byte
	text    []byte
}

// NewSampler returns a sampler for the series.
func (l *Logic) NewSampler() *Sampler { return &Sampler{logic: l} }

// Sample evaluates e into s, which keeps pointers into e.
func (p *Sampler) Sample(e *event.Event, s *Sample) error {
	l := p.logic
	*s = Sample{Reading: Reading{Time: l.Shifted(e.Time), ID: e.ID}, Event: e}
	var err error
	if s.Value, s.HasValue, err = l.valueOf(e); err != nil {
		return err
	}
	if string(e.Logic) == "subtract" {
		s.Value = s.Value.Neg()
	}
	if l.Kind == Product && s.divides() && s.Value.IsZero() {
		return fault.Field("value", "%w", errDivideByZero)
	}
	if l.Kind == Unique {
		if err := p.setMember(s); err != nil {
			return err
		}
	}
	if l.Grouped() {
		s.Group, err = p.Group(e)
	}
	return err
}

var errDivideByZero = errors.New("cannot divide by zero")

func (l *Logic) valueOf(e *event.Event) (value decimal.Decimal, found bool, err error) {
	program := l.transfer
	if program == nil && len(e.Transfer) > 0 {
		if program, err = compileOnEvent(e); err != nil {
			return value, false, err
		}
	}
	if program == nil {
		return e.Value, e.ValueKind == event.Number, l.checkValue(e)
	}
	if value, err = program.Eval(e); err != nil {
		return value, false, fault.AsField("transferFunction", err)
	}
	return value, true, nil
}

func (p *Sampler) setMember(s *Sample) error {
	l, e := p.logic, s.Event
	switch transformed := l.transfer != nil || len(e.Transfer) > 0; {
	case l.UniqueField != "":
		value, found := e.Field(l.UniqueField)
		if !found || value.Kind == event.NullField {
			return fault.Field(l.UniqueField, "is missing, and the series counts its distinct values")
		}
		p.text = value.AppendKey(p.text[:0])
	case !transformed && (e.ValueKind == event.Text || len(e.Text) > 0):
		p.text = append(p.text[:0], e.Text...)
	case s.HasValue:
		p.text = s.Value.Append(p.text[:0])
	default:
		return fault.Field("value", "is missing, and the series counts its distinct values")
	}
	s.member = memberOf(p.text)
	return nil
}
