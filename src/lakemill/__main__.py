from lakemill.ui.cli import main

main()
