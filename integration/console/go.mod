module github.com/paddock-zk/paddock/integration/console

go 1.26.0

require github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect

require (
	github.com/chromedp/cdproto v0.161.4
	github.com/chromedp/chromedp v0.24.8
	github.com/go-zookeeper/zk v1.0.4
	github.com/paddock-zk/paddock v0.0.0
)

replace github.com/paddock-zk/paddock => ../..
