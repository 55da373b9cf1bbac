from albert_qa.apps.cli import main

main()
