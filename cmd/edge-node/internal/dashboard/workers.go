package dashboard

import (
	"cmp"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
)

type workersPanel struct {
	*edgecode.Stats
	Sites table[workerRow] `json:"sites"`
}

type workerRow struct {
	Site string `json:"site"`
	*edgecode.WorkerStats
}

func newWorkersPanel(s *control.Status) *workersPanel {
	var rows []workerRow
	for _, each := range s.Sites {
		if each.Worker != nil {
			rows = append(rows, workerRow{each.Name, each.Worker})
		}
	}
	if s.Workers == nil || rows == nil {
		return nil
	}
	return &workersPanel{s.Workers, topRows(rows, func(a, b workerRow) int { return cmp.Compare(b.Requests+b.Forwarded, a.Requests+a.Forwarded) })}
}
