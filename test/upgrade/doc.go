// Package upgrade tests that the current code opens what the release stored,
// and runs beside a node of the release. CONTRIBUTING.md says how to write its
// fixtures again.
package upgrade
