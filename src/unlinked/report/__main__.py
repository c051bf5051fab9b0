from unlinked.report.cli import main

main()
