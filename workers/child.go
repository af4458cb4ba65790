package workers

import (
	"fmt"
	"os"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/workers/internal/tenant"
)

const childVariable = "FORESHORE_WORKERS_SANDBOX"

// mayStartChildren is the package's one global. A program that never called RunIfChild would run
// its main in every sandbox, and each of those would start another.
var mayStartChildren atomic.Bool

// RunIfChild must come first in main, and in TestMain. In a sandbox process it runs scripts and
// then exits. Anywhere else it returns at once. Packages' init functions run in a sandbox too,
// with an empty environment and no network.
func RunIfChild() {
	mode := os.Getenv(childVariable)
	if mode == "" {
		mayStartChildren.Store(true)
		return
	}
	if err := tenant.Serve(mode == withNamespaces); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
