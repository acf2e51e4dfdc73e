module github.com/docent-go/docent/test

go 1.26.0

require github.com/docent-go/docent v0.0.0

require (
	github.com/stretchr/testify v1.12.1 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
)

replace github.com/docent-go/docent => ../
