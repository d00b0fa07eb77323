package metrics

import (
	"iter"
	"math"
	"net/url"
)

// Kind says which fields of a [Sample] count.
type Kind int

// Kinds.
const (
	KindGauge   Kind = iota // Value is an int64 or a float64.
	KindCounter             // Value is an int64.
	KindState               // Value is a string, and Label stands for it.
	KindSummary             // Spread and Percentiles.
)

// Sample is one metric at one moment.
type Sample struct {
	Name  string
	Key   string // Tells the members of a set apart.
	Kind  Kind
	Value any
	// Label takes few values, so that it can name a time series.
	Label       string
	Spread      Spread
	Percentiles bool
}

// Reading is all metrics at one moment.
type Reading []Sample

func (r *Reading) add(s Sample) { *r = append(*r, s) }

// Gauge adds a whole number that can rise and fall.
func (r *Reading) Gauge(name string, value int64) { r.GaugeFor(name, "", value) }

// GaugeFor adds one of a set of gauges.
func (r *Reading) GaugeFor(name, key string, value int64) {
	r.add(Sample{Name: name, Key: key, Value: value})
}

// Fraction adds a gauge that need not be whole.
func (r *Reading) Fraction(name string, value float64) { r.add(Sample{Name: name, Value: value}) }

// State adds one of a few texts.
func (r *Reading) State(name, text string) { r.Sentence(name, text, text) }

// Sentence adds free text, and the one of a few labels that it comes under.
func (r *Reading) Sentence(name, text, label string) {
	r.add(Sample{Name: name, Kind: KindState, Value: text, Label: label})
}

// Fields yields the keys and values of mntr and of the admin server's monitor.
// A value is an int64, a float64 or a string. It is whole wherever Apache's is,
// since collectors take a key's type from its first value.
func (r Reading) Fields() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for _, s := range r {
			for _, f := range s.fields() {
				if !yield(f.key, f.value) {
					return
				}
			}
		}
	}
}

type field struct {
	key   string
	value any
}

func (s Sample) fields() []field {
	name := s.Name
	if s.Key != "" {
		name = url.PathEscape(s.Key) + "_" + name // A znode's name may hold a space, at which collectors split.
	}
	if s.Kind != KindSummary {
		return []field{{name, s.Value}}
	}
	v := s.Spread
	fields := []field{
		{"avg_" + name, math.Round(v.Sum/float64(max(v.Count, 1))*1e4) / 1e4},
		{"min_" + name, whole(v.Min)}, {"max_" + name, whole(v.Max)}, {"cnt_" + name, v.Count}, {"sum_" + name, whole(v.Sum)},
	}
	if s.Percentiles {
		fields = append(fields, field{"p50_" + name, whole(v.P50)}, field{"p95_" + name, whole(v.P95)},
			field{"p99_" + name, whole(v.P99)}, field{"p999_" + name, whole(v.P999)})
	}
	return fields
}

func whole(v float64) int64 {
	if math.IsNaN(v) {
		return 0
	}
	return int64(math.Round(v))
}
