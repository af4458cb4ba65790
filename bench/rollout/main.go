// Command rollout measures the cost of reading a configuration, and the time that a rollback and a change take.
package main

import "github.com/foreshore-go/foreshore/bench/internal/report"

func main() {
	report.Run("rollout", func(r *report.Report) error {
		for _, measure := range []func(*report.Report) error{measureCurrent, measureRollback, measureSites} {
			if err := measure(r); err != nil {
				return err
			}
		}
		return nil
	})
}
