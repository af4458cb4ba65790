// Package browsertest opens real nodes' dashboards in Chromium. It stands apart so that nothing else imports the driver.
package browsertest
