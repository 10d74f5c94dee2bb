from dsp_pipeline.cli.main import main

main()
