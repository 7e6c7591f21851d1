from blender.cli import main

main()
