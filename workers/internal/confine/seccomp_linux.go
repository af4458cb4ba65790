package confine

func filterCalls() error { return nil }
